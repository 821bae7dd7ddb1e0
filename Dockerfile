# docker build -t scrapix .
# docker build -t scrapix:full --target full .      adds Chromium and Tesseract
ARG BASE=python:3.11-slim-bookworm

FROM $BASE AS build
# For a dependency that has no wheel on this platform.
RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN python -m venv /opt/scrapix
WORKDIR /source
COPY setup.cfg setup.py pyproject.toml requirements-dev.txt README.md LICENSE ./
COPY scrapix_scrapy scrapix_scrapy
RUN /opt/scrapix/bin/pip install --no-cache-dir --constraint requirements-dev.txt ".[server,scrapyd]"

FROM build AS build-full
RUN /opt/scrapix/bin/pip install --no-cache-dir --constraint requirements-dev.txt ".[all]"

FROM $BASE AS runtime
RUN apt-get update && apt-get install -y --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --no-create-home scrapix \
    && install -d -o scrapix -g scrapix /data
ENV PATH=/opt/scrapix/bin:$PATH HOST=0.0.0.0 SCRAPIX_STATE_DIR=/data PYTHONUNBUFFERED=1
WORKDIR /data
VOLUME /data
EXPOSE 8080
# tini reaps the parsers and browsers that a killed crawl leaves.
ENTRYPOINT ["tini", "--"]
CMD ["scrapix", "serve"]

FROM runtime AS full
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium fonts-liberation tesseract-ocr \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build-full /opt/scrapix /opt/scrapix
USER 10001

FROM runtime AS slim
COPY --from=build /opt/scrapix /opt/scrapix
USER 10001
