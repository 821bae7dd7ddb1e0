import pytest

from tests.support.running import config_for


@pytest.fixture
def config(site, stores):
    return config_for(site, **stores)


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "0")
