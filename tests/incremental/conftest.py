import pytest

from tests.support.running import config_for


@pytest.fixture(params=["embedded", "servers"])
def stores(request):
    """Config keys for the embedded stores, and then for Redis, Meilisearch and S3."""
    if request.param == "embedded":
        return {}
    request.getfixturevalue("on_redis")
    archive = {"url": f"s3://{request.getfixturevalue('bucket')}/crawls"}
    return request.getfixturevalue("in_meilisearch") | {"archive": archive}


@pytest.fixture
def config(site, stores):
    return config_for(site, **stores)


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "0")
