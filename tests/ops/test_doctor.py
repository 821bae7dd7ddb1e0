import json

from scrapix_scrapy.cli import main
from tests.support.running import ask
from tests.support.servers import free_port


def test_sound_services_pass(on_redis, meilisearch_server, bucket, monkeypatch):
    monkeypatch.setenv("MEILISEARCH_URL", meilisearch_server.url)
    monkeypatch.setenv("MEILISEARCH_API_KEY", meilisearch_server.key)
    monkeypatch.setenv("SCRAPIX_ARCHIVE_URL", f"s3://{bucket}")
    found = {check["name"]: check for check in ask("doctor")}
    assert {found[name]["status"] for name in ("jobs", "index", "archive")} == {"ok"}
    assert meilisearch_server.url in found["index"]["detail"]


def test_every_fault_is_named_with_advice_and_no_secret(monkeypatch, capsys, tmp_path):
    away = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("REDIS_URL", f"redis://:hunter2@{away}")
    monkeypatch.setenv("MEILISEARCH_URL", f"http://{away}")
    monkeypatch.setenv("CLICKHOUSE_URL", f"http://{away}")
    monkeypatch.setenv("SCRAPYD_URLS", f"http://scrapix:hunter2@{away}")
    monkeypatch.setenv("CHROME_PATH", str(tmp_path / "nothing"))
    monkeypatch.setenv("OCR_BACKEND", "vision")
    assert main(["doctor", "--json"]) == 1
    printed = capsys.readouterr()
    failed = [check for check in json.loads(printed.out) if check["status"] == "failed"]
    names = ["jobs", "index", "scrapyd", "analytics", "browser", "OCR"]
    assert [check["name"] for check in failed] == names
    assert all(check["advice"] for check in failed)
    assert "hunter2" not in printed.out + printed.err
