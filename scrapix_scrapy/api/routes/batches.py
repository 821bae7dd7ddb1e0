"""Jobs over a list of URLs, each with an index of its own that is dropped after a while."""

import uuid
from contextlib import closing
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from scrapix_scrapy.api import models
from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.routes.jobs import start
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served
from scrapix_scrapy.config.fields import HttpUrl
from scrapix_scrapy.config.needs import has_extra
from scrapix_scrapy.config.scraping import FetchOptions, Options, ViewOptions, shallow
from scrapix_scrapy.errors import ConfigError

router = new_router("batches")

Urls = Annotated[list[HttpUrl], Field(min_length=1)]


class BatchRequest(FetchOptions):
    urls: Urls


class ExtractRequest(Options):
    urls: Urls
    """One that ends in `*` stands for every page that starts so."""
    prompt: Annotated[str, Field(min_length=1, max_length=20_000)]
    schema_: Annotated[dict[str, Any] | None, AfterValidator(shallow)] = Field(
        default=None, alias="schema"
    )
    """A JSON Schema for the answer."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    """The most pages to read for URLs that end in `*`."""
    render_js: bool = False


def _config(kind: str, urls: list[str], *, renders: bool) -> dict[str, Any]:
    files: dict[str, Any] = {"pdf": {}, "documents": {}} if has_extra("documents") else {}
    return {
        "start_urls": urls,
        "index_uid": f"scrapix-{kind}-{uuid.uuid4()}",
        "crawler_type": "browser" if renders else "http",
        "max_depth": 0,
        # Each URL has its own result, so those that fail do not fail the job.
        "max_failed_fraction": 1,
        "archive": {"enabled": False},
        "features": {"dedup": {"enabled": False}, **files},
    }


@router.post("/batch/scrape", response_model=models.Created)
def batch_scrape(service: Served, asked: BatchRequest) -> dict[str, Any]:
    """Scrape pages as a job, which obeys robots.txt. Read them from /job/{job_id}/results."""
    if "screenshot" in asked.formats:
        raise ConfigError("formats: only /scrape takes a screenshot")
    service.admission.check_urls("urls", asked.urls)
    service.admission.check_view(asked)
    config = _config("batch", asked.urls, renders=asked.render_js) | {"headers": asked.headers}
    submitted, warnings = service.admission.submitted(config, "batch")
    view = asked.model_dump(mode="json", include=set(ViewOptions.model_fields))
    return start(service, replace(submitted, view=view, timeout_ms=asked.timeout_ms), warnings)


@router.post("/extract", response_model=models.Created)
def extract(service: Served, asked: ExtractRequest) -> dict[str, Any]:
    """Run a prompt on each page, as a job. It needs the server to have an AI endpoint."""
    service.admission.check_urls("urls", asked.urls)
    starts = [url.rstrip("*") for url in asked.urls]
    config = _config("extract", starts, renders=asked.render_js)
    question = {"prompt": asked.prompt, "schema": asked.schema_}
    config["features"] |= {"markdown": {}, "ai_extraction": question}
    if globs := [url.rstrip("*") + "**" for url in asked.urls if url.endswith("*")]:
        pages = asked.limit + len(starts) - len(globs)
        config |= {"max_depth": None, "max_pages": pages, "url_patterns": {"include": globs}}
    submitted, warnings = service.admission.submitted(config, "extract")
    return start(service, submitted, warnings)


@router.get("/extract/{job_id}", response_model=models.Extraction)
def extraction(service: Served, job_id: str) -> dict[str, Any]:
    """The pages' answers as one. Each page's own is in /job/{job_id}/results."""
    job, submitted = service.job(job_id), service.supervisor.submitted_jobs.get(job_id)
    if submitted is None or submitted.kind != "extract":
        raise ApiError(404, f"job {job_id} is not an extraction")
    status = service.status(job)
    answers: dict[str, Any] = {}
    if status["status"] in ("completed", "failed"):
        with closing(service.index(job.record.index_uid, job)) as index:
            pages = index.scan(fields=["url", "ai_extraction"])
            answers = {it["url"]: it["ai_extraction"] for it in pages if "ai_extraction" in it}
    sources = sorted(answers)
    result = {"job_id": job_id, "status": status["status"], "sources": sources}
    result["data"] = _merged([answers[url] for url in sources])
    report = f"see /job/{job_id}/report"
    if answers:
        # The job fails if no start URL is a page, as the prefix of a `*` need not be.
        result["status"] = "completed"
        if gaps := _gaps(status):
            result["warning"] = f"{'; '.join(gaps)}: {report}"
    elif error := status.get("error_message"):
        result["error"] = error
    elif status["status"] == "completed":
        result["error"] = f"no page gave an answer: {report}"
    return result


def _gaps(status: dict[str, Any]) -> list[str]:
    unanswered = status["errors"] + status.get("pages_partial", 0)
    gaps = [
        status.get("error_message"),
        unanswered and f"{unanswered} of the URLs gave no answer",
        status["capped"] and "`limit` left pages out",
    ]
    return [gap for gap in gaps if gap]


def _merged(answers: list[Any]) -> Any:
    """Objects merge by key and lists are joined without repeats. Otherwise the first wins."""
    given = [each for each in answers if each not in (None, "")]
    if given and all(isinstance(each, dict) for each in given):
        names = dict.fromkeys(name for each in given for name in each)
        return {name: _merged([each.get(name) for each in given]) for name in names}
    if given and all(isinstance(each, list) for each in given):
        return list({repr(item): item for each in given for item in each}.values())
    return given[0] if given else None
