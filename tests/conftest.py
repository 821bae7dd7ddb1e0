import os
import re
import secrets
from contextlib import closing, contextmanager, nullcontext

import pytest
import redis

from tests.support import quick_tier
from tests.support.ai import KEY, OpenAi
from tests.support.servers import (
    DJANGO_MANUAL,
    KvrocksServer,
    MeilisearchServer,
    MinioServer,
    MissingProgramError,
    RedisServer,
    SeaweedServer,
    ValkeyServer,
)
from tests.support.site import Site

PRODUCT_VARIABLE = re.compile(
    r"(SCRAPIX|SCRAPY|SCRAPYD|MEILI|MEILISEARCH|REDIS|AWS|CLICKHOUSE|WEBHOOK|DEDUP|OCR|AI"
    r"|OPENAI|ANTHROPIC|GOOGLE_GEMINI|MISTRAL)_\w+|(HTTPS?|ALL|NO)_PROXY"
    r"|HOST|PORT|WAKE_PORT|CONCURRENCY|USER_AGENT|REQUEST_TIMEOUT|RESPECT_ROBOTS|DOMAIN_DELAY_MS|BATCH_SIZE"
    r"|MAX_(RETRIES|DEPTH|BODY_SIZE_MB|SITEMAP_URLS|JOBS)|CONCURRENT_PER_DOMAIN|SITEMAP_DISCOVERY"
    r"|INCREMENTAL_CRAWL|BROWSER_RENDER|CHROME_PATH|MIN_CONTENT_LENGTH|ENABLE_DEDUP|CORS_ORIGINS"
    r"|DOCUMENT_MAX_SIZE_MB",
    re.IGNORECASE,
)


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """Keeps every test and fixture away from the developer's own services, keys and state."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(PRODUCT_VARIABLE.fullmatch, list(os.environ)):
            patch.delenv(name)
        for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"):
            patch.setenv(name, "1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        # Its idle threads cost each process that loads numpy a tenth of a second.
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        patch.setenv("SCRAPIX_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def state_dir(tmp_path_factory, monkeypatch):
    """The test's own SCRAPIX_STATE_DIR."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("SCRAPIX_STATE_DIR", str(folder))
    return folder


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def valkey_server(tmp_path_factory):
    with ValkeyServer(tmp_path_factory.mktemp("valkey")) as server:
        yield server


@pytest.fixture(scope="session")
def kvrocks_server(tmp_path_factory):
    with KvrocksServer(tmp_path_factory.mktemp("kvrocks")) as server:
        yield server


@pytest.fixture(scope="session")
def meilisearch_server(tmp_path_factory):
    with MeilisearchServer(tmp_path_factory.mktemp("meilisearch")) as server:
        yield server


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    with MinioServer(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with SeaweedServer(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The name of a new bucket, with the AWS_* variables set to reach it."""
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    yield (made := s3_server.make_bucket())
    # Each bucket takes a volume, and there is only one for each free gigabyte.
    with closing(s3_server.client()) as client:
        client.delete_bucket(Bucket=made)


@pytest.fixture
def minio_bucket(minio_server, monkeypatch):
    """The same on MinIO."""
    for name, value in minio_server.env.items():
        monkeypatch.setenv(name, value)
    return minio_server.make_bucket()


@pytest.fixture(scope="session")
def django_manual():
    if not DJANGO_MANUAL.is_dir():
        pytest.skip("Debian's python-django-doc is not installed: run `make servers`")
    return DJANGO_MANUAL


@pytest.fixture
def site():
    with Site() as served:
        yield served


@pytest.fixture
def other_site():
    with Site() as served:
        yield served


@pytest.fixture
def openai(monkeypatch):
    """A stand-in for OpenAI, with the OPENAI_* variables set to reach it."""
    with OpenAi() as served:
        monkeypatch.setenv("OPENAI_API_BASE", served / "v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield served


@contextmanager
def state_in(server, monkeypatch):
    monkeypatch.setenv("REDIS_URL", server.url)
    with redis.Redis.from_url(server.url) as client:
        client.flushdb()
        yield client


@pytest.fixture
def on_redis(redis_server, monkeypatch):
    """Keeps the test's jobs in an empty Redis database, and returns a client for it."""
    with state_in(redis_server, monkeypatch) as client:
        yield client


@pytest.fixture
def on_valkey(valkey_server, monkeypatch):
    with state_in(valkey_server, monkeypatch) as client:
        yield client


@pytest.fixture
def on_kvrocks(kvrocks_server, monkeypatch):
    with state_in(kvrocks_server, monkeypatch) as client:
        yield client


@pytest.fixture(params=["sqlite", "redis"])
def back_end(request):
    """Runs the test with its state in each back end."""
    if request.param != "sqlite":
        request.getfixturevalue(f"on_{request.param}")
    return request.param


@pytest.fixture
def in_meilisearch(meilisearch_server):
    """The config keys for a new index in a real Meilisearch."""
    server = {"url": meilisearch_server.url, "api_key": meilisearch_server.key}
    return {"meilisearch": server, "index_uid": f"test-{secrets.token_hex(6)}"}


@pytest.fixture(params=["embedded", "servers"])
def stores(request):
    """Config keys for the embedded stores, and then for Redis, Meilisearch and S3."""
    if request.param == "embedded":
        return {}
    request.getfixturevalue("on_redis")
    archive = {"url": f"s3://{request.getfixturevalue('bucket')}/crawls"}
    return request.getfixturevalue("in_meilisearch") | {"archive": archive}


def pytest_ignore_collect(collection_path, config):
    # Importing the other test modules would take seconds.
    if config.option.markexpr == "quick" and collection_path.is_file():
        return not quick_tier.is_listed(collection_path) or None
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(quick_tier.includes, items):
        item.add_marker("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    # Not a fixture, since those of a wider scope would start their servers before it.
    with quick_tier.servers_forbidden() if item.get_closest_marker("quick") else nullcontext():
        return (yield)


def in_ci():
    return os.environ.get("CI", "").lower() in ("true", "1")


def fail_if_skipped_in_ci(report):
    if report.skipped and in_ci() and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"With CI=true no test may skip. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo is not None and call.excinfo.errisinstance(MissingProgramError):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], f"Skipped: {call.excinfo.value}")
    return fail_if_skipped_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


def pytest_terminal_summary(terminalreporter):
    if skipped := terminalreporter.stats.get("skipped"):
        terminalreporter.section(f"{len(skipped)} TESTS DID NOT RUN", red=True, bold=True)
        for reason in sorted({report.longrepr[2] for report in skipped}):
            terminalreporter.line(reason, red=True)
