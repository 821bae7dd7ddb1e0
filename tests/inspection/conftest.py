import pytest


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "0")
