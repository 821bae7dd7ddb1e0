"""Importing this loads what a worker and its parsers need. See forked_workers.py."""

import gc
import os
from importlib import import_module
from pkgutil import walk_packages

import boto3
import botocore.session

from scrapix_scrapy._compat import skip_datasketch_init
from scrapix_scrapy.config.loading import load_config

PACKAGES = [
    *(f"scrapy.{name}" for name in ("commands", "downloadermiddlewares", "spidermiddlewares")),
    *(f"scrapix_scrapy.{name}" for name in ("worker", "middlewares", "pipelines", "extensions")),
    *(f"scrapix_scrapy.{name}" for name in ("spiders", "frontier", "content", "stores.state")),
]
MODULES = [
    *(
        "datasketch.minhash",
        "meilisearch",
        "scrapy.cmdline",
        "twisted.internet.asyncioreactor",
        "uvloop",
    ),
    *("scrapix_scrapy.addon", "scrapix_scrapy.parsing.parser", "scrapix_scrapy.scheduler"),
    *("scrapy.extensions.remote_control", "scrapy.extensions.telnet", "tests.support.faults"),
]

# A process with threads cannot be forked safely.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
skip_datasketch_init()
for package in map(import_module, PACKAGES):
    MODULES += [it.name for it in walk_packages(package.__path__, f"{package.__name__}.")]
for name in MODULES:
    import_module(name)
# Pydantic builds its models, and botocore reads its description of S3, on first use.
load_config({"start_urls": ["http://site.test/"]})
loader = botocore.session.create_loader()
botocore.session.create_loader = lambda _: loader
boto3.Session("key", "secret", region_name="us-east-1").client("s3", endpoint_url="http://s3.test")
gc.freeze()
