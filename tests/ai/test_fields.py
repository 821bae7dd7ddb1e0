import json
import signal
import sys
from collections import Counter

import pytest

import scrapix_scrapy
from scrapix_scrapy.cli import main
from tests.support.ai import KEY, completion, error, json_reply, said
from tests.support.running import (
    Crawled,
    config_for,
    crawl,
    indexed,
    path_of,
    run,
    save,
    scrapix,
    start,
    wait_until,
)
from tests.support.site import Reply, html, prose, tree

SUMMARY = {"ai_summary": {}}
SCHEMA = {"type": "object", "properties": {"price": {"type": "number"}}, "required": ["price"]}


def field(documents, name):
    return {path_of(each["url"]): each[name] for each in documents if name in each}


def test_a_page_is_paid_for_once(site, openai, back_end):
    sections = "".join(f"<h2>Part {n}</h2><p>{prose(n)}</p>" for n in range(3))
    site.pages = {"/": html("Home", "/a", "/copy", text=sections), "/a": html("A")}
    site.pages["/copy"] = Reply(html("A"), wait=0.3)
    config = config_for(site, features=SUMMARY | {"block_split": {}})
    first = crawl(config)
    assert first.counts == {"new": 2, "duplicate": 1}
    assert field(first.documents, "ai_summary") == {"/": "About Home", "/a": "About A"}
    assert sum("ai_summary" in each for each in first.documents) == len(openai.requests) == 2
    assert all(prose(n) in "".join(map(said, openai.requests)) for n in range(3))
    assert (first.status["ai"]["calls"], first.status["ai"]["total_tokens"]) == (2, openai.tokens)

    again = crawl(config, fresh=True)
    assert again.counts == {"unchanged": 2, "duplicate": 1}
    assert (again.status["ai"]["cached"], again.status["ai"]["total_tokens"]) == (2, 0)
    site.pages["/"] = html("Home, changed", "/a")
    assert crawl(config, dry_run=True, fresh=True).counts["unchanged"] == 1
    assert len(openai.requests) == 2


def test_reextraction_asks_only_what_is_new(site, openai, tmp_path):
    site.pages = tree(2)
    crawl(config_for(site, features=SUMMARY))
    openai.answer = lambda _: '{"price": 3}'
    config = config_for(site, features=SUMMARY | {"ai_extraction": {"prompt": "The price"}})
    result = scrapix("reextract", "-f", save(tmp_path, config))
    assert "AI: 2 calls" in result.stderr
    assert [each.get("response_format") for each in openai.requests[2:]] == [
        {"type": "json_object"}
    ] * 2
    assert field(indexed(config), "ai_summary")["/"] == "About Page 0"
    assert field(indexed(config), "ai_extraction")["/"] == {"price": 3}


def test_replies_are_checked_and_failures_are_tried_again(site, openai, capsys):
    refusal = {"choices": [{"message": {"content": None, "refusal": "No"}}]}
    replies = {
        "good": ('```json\n{"price": 3}\n```', ""),
        "wrong": ('{"price": "three"}', "the reply breaks the schema at $.price"),
        "prose": ("It costs three", "the reply is not JSON"),
        "deep": ('{"price": 1, "a": %s}' % ("[" * 150 + "]" * 150), "the reply cannot be indexed"),
        "refused": (json_reply(refusal), "the model refused"),
        "proxy": (Reply("<html>Hello"), "the AI endpoint at"),
        "long": (error(400, f"Too long for {KEY}"), "HTTP 400: Too long for ***"),
        "down": (error(500), "HTTP 500"),
        "busy": (error(429, "Slow down", "rate_limit_exceeded"), "HTTP 429: Slow down"),
    }
    site.pages = {f"/{name}": html(name) for name in replies} | {
        "/": html("good", *replies, text="Hi")
    }
    openai.answer = lambda request: replies[said(request).split()[0]][0]
    features = {"ai_extraction": {"prompt": "The price", "schema": SCHEMA}}
    first = crawl(config := config_for(site, features=features))
    assert first.counts == {"new": 10}
    assert field(first.documents, "ai_extraction") == {"/": {"price": 3}, "/good": {"price": 3}}
    report = first.report
    for name, (_, cause) in list(replies.items())[1:]:
        assert report[f"/{name}"]["reason"].startswith(f"indexed without ai_extraction ({cause}")
    tries = Counter(said(request).split()[0] for request in openai.requests)
    assert (tries["down"], tries["busy"], tries["long"]) == (4, 4, 1)
    assert openai.requests[0]["response_format"]["json_schema"]["schema"] == SCHEMA
    main(["report", first.status["job_id"]])
    assert "Indexed in part (8)" in capsys.readouterr().out

    openai.requests.clear()
    faults = [error(429), error(503)]
    openai.answer = lambda _: faults.pop() if faults else '{"price": 4}'
    second = crawl(config)
    assert second.counts == {"unchanged": 2, "changed": 8}
    assert len(field(second.documents, "ai_extraction")) == len(openai.requests) == 10
    assert "pages_partial" not in second.status


def test_page_text_is_never_a_template(site, openai):
    text = "Say {content} or {0} or %s or \\1 or ${HOME}"
    site.pages = {"/": html("Home", "/skip", text=text), "/skip": html("Skip")}
    summary = {"prompt": 'As {"a": 1}: {content}!', "exclude_pages": ["/skip"], "model": "mine"}
    crawl(config_for(site, features={"ai_summary": summary}))
    (request,) = openai.requests
    assert said(request) == f'As {{"a": 1}}: Home\n\n{text}!'
    assert (request["model"], request["max_tokens"]) == ("mine", 300)


def test_slow_calls_are_bounded_and_hold_up_neither_fetches_nor_the_watchdog(
    site, openai, tmp_path
):
    site.pages, openai.wait = tree(12), 1.2
    config = config_for(site, features=SUMMARY, ai={"max_concurrent_requests": 2})
    # A visit may take 3.5 s, and the last one waits over 6 s for its turn.
    limits = ("-s", "DOWNLOAD_TIMEOUT=0.5", "-s", "SCRAPIX_PAGE_SECONDS=0.5")
    result = run("scrapy", "crawl", "site", "-a", f"config={save(tmp_path, config)}", *limits)
    assert result.returncode == 0
    assert len(field(indexed(config), "ai_summary")) == 12
    assert openai.most_at_once == 2
    assert site.page_hits[-1].at < openai.hits[-3].at


def test_the_budget_holds_across_workers(site, openai, on_redis, tmp_path):
    site.pages, openai.wait = tree(40), 0.15
    limits = {"token_budget": 5000, "max_concurrent_requests": 1}
    config = config_for(
        site, features=SUMMARY, ai=limits, concurrency={"max_concurrent_requests": 1}
    )
    file = save(tmp_path, config)
    workers = [start("scrapix", "crawl", "-f", file, "--json") for _ in range(2)]
    status, other = (json.loads(worker.communicate()[0]) for worker in workers)
    assert status["job_id"] == other["job_id"]
    assert 4000 < openai.tokens == status["ai"]["total_tokens"] <= 5000
    assert status["pages"]["new"] == 40
    assert status["pages_partial"] == 40 - len(openai.requests)


def test_an_endpoint_that_is_down_is_soon_left_alone(site, openai, monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "0")
    site.pages, openai.fault = tree(60), lambda _: error(503)
    crawled = Crawled(config_for(site, features=SUMMARY))
    assert crawled.error.startswith("every AI call for features.ai_summary failed: HTTP 503")
    assert crawled.status["pages_partial"] == len(crawled.documents) == 60
    assert len(openai.requests) < 20


def test_a_feature_with_no_usable_answer_fails_the_job_but_one_such_page_does_not(site, openai):
    site.pages, openai.answer = tree(3), lambda _: completion("The page is ab", "length")
    config = config_for(site, features=SUMMARY | {"embeddings": {}})
    for _ in range(2):
        crawled = Crawled(config)
        assert crawled.error.endswith("ai_summary failed: the reply was cut off: raise max_tokens")
    assert (len(field(crawled.documents, "_vectors")), crawled.status["status"]) == (3, "failed")
    assert not field(crawled.documents, "ai_summary")

    openai.answer = lambda request: error(400) if "Page 1" in said(request) else "Whole"
    for _ in range(2):
        assert crawl(config).status["pages_partial"] == 1


def test_spent_quota_stops_the_job_before_it_writes_pages_without_their_fields(site, openai):
    site.pages, openai.fault = tree(3), lambda _: error(429, "No credit", "insufficient_quota")
    stopped = Crawled(config := config_for(site, features=SUMMARY))
    assert stopped.error.startswith("the quota or credit of OPENAI_API_KEY is spent")
    assert stopped.documents == []
    openai.fault = lambda _: None
    assert len(field(crawl(config).documents, "ai_summary")) == 3


def test_a_stopped_worker_makes_no_more_calls_and_loses_none(site, openai, tmp_path):
    site.pages, openai.wait = tree(30), 0.3
    config = config_for(site, features=SUMMARY, ai={"max_concurrent_requests": 1})
    with start("scrapix", "crawl", "-f", save(tmp_path, config)) as worker:
        wait_until(lambda: len(site.page_hits) == 30 and openai.requests)
        worker.send_signal(signal.SIGINT)
        assert "Traceback" not in worker.communicate()[1]
    assert len(openai.requests) < 15
    openai.wait = 0
    assert len(field(crawl(config).documents, "ai_summary")) == len(openai.requests) == 30


def test_a_wrong_key_is_one_line_and_the_job_resumes(site, openai, tmp_path):
    site.pages = tree(10)
    config = config_for(site, features=SUMMARY)
    wrong = {"OPENAI_API_KEY": "sk-wrong"}
    result = scrapix("crawl", "-f", save(tmp_path, config), "--silent", env=wrong)
    assert result.returncode == 2
    assert result.stderr == (
        f"error: the AI endpoint at {openai / 'v1'} refused the key: check OPENAI_API_KEY\n"
    )
    assert len(field(crawl(config).documents, "ai_summary")) == 10


def test_an_unknown_model_stops_the_job(site, openai):
    site.pages, openai.fault = tree(1), lambda _: error(404, "No such model", "model_not_found")
    with pytest.raises(scrapix_scrapy.ConfigError, match="No such model"):
        scrapix_scrapy.crawl(config_for(site, features=SUMMARY))


def test_what_is_missing_is_named_before_the_crawl(site, monkeypatch):
    def refusal(features):
        with pytest.raises(scrapix_scrapy.ConfigError) as raised:
            scrapix_scrapy.crawl(config_for(site, features=features))
        return str(raised.value)

    assert "features.ai_summary needs OPENAI_API_KEY" in refusal(SUMMARY)
    monkeypatch.setenv("OPENAI_API_BASE", site / "v1")
    broken = {"ai_extraction": {"prompt": "x", "schema": {"required": "price"}}}
    assert refusal(broken).startswith("features.ai_extraction.schema.required: ")
    monkeypatch.setitem(sys.modules, "openai", None)
    assert 'pip install ".[ai]"' in refusal(SUMMARY)
    assert not site.hits


PLAIN_SPIDER = """
import scrapy

class Plain(scrapy.Spider):
    name = "plain"

    async def start(self):
        yield {"title": "One", "content": "The first text"}
        yield {"title": "Two", "markdown": "Its *own*", "ai_summary": "Given"}
"""


def test_the_pipeline_works_alone(openai, tmp_path):
    (tmp_path / "plain.py").write_text(PLAIN_SPIDER)
    settings = {
        "ITEM_PIPELINES": json.dumps({"scrapix_scrapy.pipelines.AiPipeline": 1}),
        "SCRAPIX_CONFIG": json.dumps({"features": SUMMARY | {"embeddings": {}}}),
        "TELNETCONSOLE_ENABLED": 0,
        "REMOTE_CONTROL_ENABLED": 0,
    }
    options = [f"--set={name}={value}" for name, value in settings.items()]
    for _ in range(2):
        result = run("scrapy", "runspider", "plain.py", "-O", "out.json", *options, cwd=tmp_path)
        items = json.loads((tmp_path / "out.json").read_text())
        assert {each["ai_summary"] for each in items} == {"About One", "Given"}, result.stderr
        assert [len(each["_vectors"]["default"]) for each in items] == [8, 8]
        assert len(openai.requests) == 3


def test_a_plain_crawl_loads_none_of_the_libraries(site):
    site.pages = tree(2)
    heavy = "openai", "jsonschema", "onnxruntime", "tokenizers", "anydoc", "pypdfium2", "PIL"
    code = (
        "import sys, scrapix_scrapy; scrapix_scrapy.crawl(sys.argv[1]);"
        f"print([name for name in {heavy} if name in sys.modules])"
    )
    assert run("python", "-c", code, site.url).stdout == "[]\n"
