"""`scrapix doctor`: try each configured service, and say how to fix what is wrong."""

import os
import shutil
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from scrapix_scrapy.cli.terminal import load, say, say_json
from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.indexes import backend_of
from scrapix_scrapy.config.services import EMBEDDED
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.scrapyd import Node
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.monitoring.clickhouse import ClickHouse
from scrapix_scrapy.stores.archive import open_archive
from scrapix_scrapy.stores.index import open_index


class _Check(NamedTuple):
    name: str
    run: Callable[[], str]
    advice: str
    is_needed: bool = True


def doctor(arguments: Namespace) -> None:
    environment = Environment.read()
    # Without a config, a stand-in that takes the environment's services. Its site is not asked.
    stand_in = {
        "start_urls": ["http://localhost/"],
        "index_uid": "scrapix-doctor",
        "archive": {"url": os.environ.get("SCRAPIX_ARCHIVE_URL") or None},
    }
    results = []
    for check in _checks(environment, load(arguments.file or stand_in)):
        results.append(result := _result(check))
        if check.name == "jobs" and result["status"] == "ok" and environment.redis_url:
            results += _redis_warnings(environment)
    if arguments.json:
        say_json(results)
    else:
        for result in results:
            say(f"{result['status']:<7} {result['name']:<16} {result['detail']}")
            if "advice" in result:
                say(f"{'':<24} {result['advice']}")
    if failed := [result["name"] for result in results if result["status"] == "failed"]:
        raise ScrapixError(f"to fix: {', '.join(failed)}")


def _result(check: _Check) -> dict[str, str]:
    try:
        return {"name": check.name, "status": "ok", "detail": check.run()}
    except (ScrapixError, OSError, subprocess.SubprocessError) as error:
        status = "failed" if check.is_needed else "absent"
        return {"name": check.name, "status": status, "detail": str(error), "advice": check.advice}


def _checks(environment: Environment, config: CrawlConfig) -> Iterator[_Check]:
    yield _Check(
        "state directory",
        partial(_state_dir, environment),
        "Set SCRAPIX_STATE_DIR to a directory that this user can write.",
    )
    yield _Check(
        "jobs",
        partial(_jobs, environment),
        "Start Redis and check REDIS_URL, or unset it to keep jobs in the state directory.",
    )
    yield _Check(
        "index",
        partial(_index, environment, config),
        "Install the back end's package, start its service, and check its options."
        if config.index_backend
        else "Start Meilisearch, and check MEILISEARCH_URL and MEILISEARCH_API_KEY.",
    )
    if config.archive.enabled:
        yield _Check(
            "archive",
            partial(_archive, environment, config),
            "Make the bucket or directory, and check the AWS_* variables.",
        )
    for url in os.environ.get("SCRAPYD_URLS", "").replace(",", " ").split():
        advice = "Start `scrapix worker` there, and put its user and password in SCRAPYD_URLS."
        yield _Check("scrapyd", partial(_node, url), advice)
    if environment.clickhouse_url:
        advice = "Check CLICKHOUSE_URL (its HTTP port), CLICKHOUSE_USER and CLICKHOUSE_PASSWORD."
        yield _Check("analytics", partial(_clickhouse, environment), advice)
    yield _Check(
        "browser",
        partial(_browser, environment),
        "To render pages: pip install '.[browser]', and install Chromium or set CHROME_PATH.",
        is_needed=config.crawler_type != "http" or bool(environment.chrome_path),
    )
    yield _Check(
        "OCR",
        partial(_ocr, environment.ocr_backend, environment.has_ai),
        "To read scans: pip install '.[documents]', and install tesseract-ocr.",
        is_needed=environment.ocr_backend in ("tesseract", "vision") or bool(config.features.ocr),
    )


def _state_dir(environment: Environment) -> str:
    folder = environment.state_dir
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    tempfile.TemporaryFile(dir=folder).close()
    return f"{folder}, {shutil.disk_usage(folder).free / 2**30:.1f} GB free"


def _jobs(environment: Environment) -> str:
    with closing(State.open(environment)) as state:
        return f"{len(state.jobs())} in {state.store.location}"


def _redis_warnings(environment: Environment) -> list[dict[str, str]]:
    from scrapix_scrapy.stores.state.redis import RedisStore

    with closing(State.open(environment)) as state:
        assert isinstance(state.store, RedisStore)
        return [
            {"name": "Redis", "status": "warning", "detail": problem, "advice": advice}
            for problem, advice in state.store.risks()
        ]


def _index(environment: Environment, config: CrawlConfig) -> str:
    with closing(open_index(config, environment.state_dir)) as index:
        index.check()
    return "embedded" if backend_of(config).name == EMBEDDED else index.service


def _archive(environment: Environment, config: CrawlConfig) -> str:
    open_archive(config, environment.state_dir).check()
    return config.archive.url or "in the state directory"


def _node(url: str) -> str:
    node = Node(url, os.environ.get("SCRAPYD_PROJECT") or "scrapix")
    node.check("site")
    return node.name


def _clickhouse(environment: Environment) -> str:
    server = ClickHouse(environment)
    return f"{server.location}, version {server.version()}"


def _browser(environment: Environment) -> str:
    return _version_of(find_chromium(environment.chrome_path))


def _ocr(backend: str, has_model: bool) -> str:
    if backend == "off":
        return "switched off by OCR_BACKEND"
    if not find_spec("pypdfium2"):
        raise ScrapixError("the `documents` extra is not installed")
    if backend == "vision" or (backend == "auto" and has_model and not shutil.which("tesseract")):
        if not has_model:
            raise ScrapixError("a vision model needs AI_PROVIDER's key, or OPENAI_API_BASE")
        return "a vision model, which was not called"
    return _version_of("tesseract")


def _version_of(program: str) -> str:
    done = subprocess.run([program, "--version"], capture_output=True, check=True, timeout=30)
    return done.stdout.decode(errors="replace").partition("\n")[0].strip()
