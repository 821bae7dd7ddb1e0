import json
import os
import pty
import resource
import shlex
from contextlib import suppress

import pytest

from scrapix_scrapy.cli import main
from tests.support.running import ask, config_for, crawl, indexed, save, scrapix, start
from tests.support.servers import free_port
from tests.support.site import Reply, html, prose, tree

HOSTILE = "[bold red]\x1b]0;owned\x07\x9b31m"


def test_crawl_prints_a_summary_with_next_steps_that_work(site, tmp_path):
    site.pages = tree(4)
    result = scrapix(
        "crawl",
        "--start-url",
        site.url,
        "--index-uid",
        "mine",
        "--max-pages",
        2,
        "--json",
        "--state-dir",
        tmp_path / "a b",
    )
    status = json.loads(result.stdout)
    assert (status["status"], status["pages_indexed"], status["max_pages"]) == ("completed", 2, 2)
    assert "--resume" in result.stderr
    for line in result.stderr.splitlines():
        if ": " in line and "scrapix " in line:
            assert scrapix(*shlex.split(line.partition("scrapix ")[2])).returncode == 0


def test_a_terminal_gets_a_live_display(site):
    site.pages = tree(8)
    ours, theirs = pty.openpty()
    with start(
        "scrapix", "crawl", site.url, "--delay-ms", 200, stderr=theirs, env={"TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert b"pages/s" in shown
    assert b"\x1b[2K" in shown
    assert b"8 new" in shown


def test_silent_prints_nothing(site):
    site.pages = tree(1)
    result = scrapix("crawl", site.url, "--silent", "--sync")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_crawled_text_stays_text_in_a_terminal(site, capsys, tmp_path):
    site.pages = {
        "/": html(f"Odd {HOSTILE}", "/away", text=f"needle {HOSTILE}"),
        "/away": Reply(status=302, headers={"Location": "x:\x1b[31m"}),
    }
    job = crawl(config_for(site)).status["job_id"]
    assert main(["search", "needle", "-f", str(save(tmp_path, config_for(site)))]) == 0
    assert main(["report", job[:8]]) == 0
    shown = capsys.readouterr().out
    assert "Odd [bold red]" in shown
    assert not set(shown) & set("\x1b\x07\x9b")


def one_error(result, code):
    assert result.returncode == code
    assert "Traceback" not in result.stderr
    [line] = [
        line for line in result.stderr.splitlines() if not line.startswith(("Starting", "Job"))
    ]
    return line


def test_an_unreachable_start_url_is_one_line(monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "1")
    assert "connection refused" in one_error(
        scrapix("crawl", f"http://127.0.0.1:{free_port()}/"), 1
    )


def test_a_service_that_cannot_be_used_stops_the_crawl_before_any_request(
    site, tmp_path, in_meilisearch, bucket
):
    def attempt(code, env=None, **keys):
        return one_error(
            scrapix("crawl", "-f", save(tmp_path, config_for(site, **keys)), env=env), code
        )

    nobody = f"127.0.0.1:{free_port()}"
    wrong_key = in_meilisearch["meilisearch"] | {"api_key": "wr0ng"}
    assert "wr0ng" not in attempt(2, meilisearch=wrong_key)
    assert "no-such-bucket" in attempt(1, archive={"url": "s3://no-such-bucket/x"})
    assert nobody in attempt(1, env={"MEILISEARCH_URL": f"http://{nobody}"})
    line = attempt(1, env={"REDIS_URL": f"redis://:s3cret@{nobody}"})
    assert nobody in line
    assert "s3cret" not in line
    assert "config.json" in attempt(1, env={"SCRAPIX_STATE_DIR": str(tmp_path / "config.json")})
    assert site.hits == []


def test_a_full_disk_is_one_line_and_the_job_resumes_whole(site):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    site.pages = {path: page.replace("</p>", prose(path, 2000)) for path, page in tree(60).items()}
    line = one_error(scrapix("crawl", site.url, preexec_fn=small_disk), 1)
    assert line.startswith("error: ")
    [stopped] = ask("jobs")
    assert crawl(config_for(site)).status["job_id"] == stopped["job_id"]
    assert len(indexed(config_for(site))) == 60


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("", 3, "required"),
        ("crawl", 3, "give a URL"),
        ("crawl example.com", 3, "start_urls[0]: must be a whole URL"),
        ("crawl -f missing.json", 3, "cannot read missing.json"),
        ("crawl http://localhost --max-pages ten", 3, "--max-pages"),
        ("crawl http://localhost --fresh --resume", 3, "fresh"),
        ("crawl http://localhost --output .", 3, "--output"),
        ("search word --index-uid ../x", 3, "index_uid"),
        ("search word --index-uid nothing", 1, "there is no index 'nothing'"),
        ("search word --index-uid nothing", 1, "or give its config with -f"),
        ("export --index-uid nothing --output -", 1, "there is no index 'nothing'"),
        ("report nothing", 1, "there is no job 'nothing'"),
        ("parse missing.html", 3, "cannot read missing.html"),
    ],
)
def test_a_wrong_command_is_one_line(arguments, code, cause, capsys):
    assert main(arguments.split()) == code
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_only_a_json_file_is_taken_for_a_config_without_the_flag(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, cause in (("example.com", "must be a whole URL"), ("site.json", "max_pages")):
        save(tmp_path, {"start_urls": ["http://localhost/"], "max_pages": "many"}, name)
        assert main(["crawl", name]) == 3
        assert cause in capsys.readouterr().err


def test_scrape_and_parse_show_what_a_page_would_become(site, tmp_path, capsys):
    page = html("Guide", "/next", text="Some <b>bold</b> words")
    site.pages = {"/guide": page}
    scraped = ask("scrape", site / "guide", "--format", "content,links", "--format", "metadata")
    assert (scraped["success"], scraped["status_code"]) == (True, 200)
    assert (scraped["content"], scraped["links"]) == ("Some bold words", [site / "next"])
    assert scraped["metadata"]["title"] == "Guide"
    assert site.asked == ["/guide"]

    (tmp_path / "saved page.html").write_bytes(page.encode("utf-16"))
    assert main(["parse", str(tmp_path / "saved page.html")]) == 0
    assert capsys.readouterr().out.strip() == "Some **bold** words"
    assert main(["scrape", site / "missing"]) == 1
    assert "HTTP 404" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["jsonl", "rag", "parquet", "markdown", "llms-txt"])
def test_export(site, tmp_path, format):
    site.pages = tree(3)
    index = crawl(config_for(site)).status["index_uid"]
    output = tmp_path / "out"
    assert (
        ask("export", "--index-uid", index, "--format", format, "--output", output)["records"] == 3
    )
    assert output.exists()
