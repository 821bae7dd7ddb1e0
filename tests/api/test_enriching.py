import json

import pytest

from tests.support.ai import KEY, OpenAi, said
from tests.support.running import PROJECT, config_for, path_of, wait_until
from tests.support.site import Reply, html

SAMPLES = PROJECT / "tests" / "files" / "samples"


@pytest.fixture(scope="module")
def with_ai(own_server):
    with OpenAi() as model:
        variables = {"OPENAI_API_BASE": model / "/v1", "OPENAI_API_KEY": KEY}
        with own_server(**variables) as server:
            server.model = model
            yield server


def test_files_are_uploaded_and_scraped(api, site):
    def upload(name):
        files = {"file": (name, (SAMPLES / name).read_bytes())}
        return api.request("POST", "/parse", files=files).json()

    site.pages["/r"] = Reply((SAMPLES / "report.pdf").read_bytes(), content_type="application/pdf")
    markdown = upload("report.pdf")["markdown"]
    assert markdown
    assert api.post("/scrape", {"url": site / "/r"})["markdown"] == markdown
    assert "badger" in upload("badger.docx")["content"].lower()
    assert "scanned" in upload("scanned.pdf")["warning"]
    assert upload("locked.pdf")["code"] == "bad_request"


def test_scrape_asks_a_model(with_ai, site):
    site.pages["/"] = html("Kettle", text="It costs 12.")
    with_ai.model.answer = lambda request: (
        '{"price": 12}' if "response_format" in request else "Hot"
    )
    fields = [{"name": "price", "field_type": "number", "required": True}]
    ai = {"summary": True, "extract": {"prompt": "The price", "schema": fields}}
    page = with_ai.post("/scrape", {"url": site / "/", "formats": [], "ai": ai})
    assert page["ai"] == {"summary": "Hot", "extract": {"price": 12}}
    assert "markdown" not in page
    assert "It costs 12." in said(with_ai.model.requests[-1])
    with_ai.model.answer = lambda _: "{}"
    page = with_ai.post("/scrape", {"url": site / "/", "ai": ai})
    assert "without ai.extract" in page["warning"]


def test_extract_merges_the_answers_of_its_pages(with_ai, site):
    site.pages = {"/shop/": html("Shop", "/shop/a", "/blog"), "/shop/a": html("A"), "/c": html("C")}
    with_ai.model.answer = lambda request: json.dumps(
        {"titles": [said(request).splitlines()[0], "all"], "currency": "EUR"}
    )
    body = {"urls": [site / "/shop/*", site / "/c"], "prompt": "The titles"}
    job = with_ai.post("/extract", body)["job_id"]
    assert with_ai.get(f"/extract/{job}")["data"] is None
    with_ai.wait(job)
    answer = with_ai.get(f"/extract/{job}")
    assert list(map(path_of, answer["sources"])) == ["/c", "/shop/", "/shop/a"]
    assert answer["data"] == {"titles": ["C", "all", "Shop", "A"], "currency": "EUR"}
    assert with_ai.results(job)[0]["ai"]["extract"]["currency"] == "EUR"


def test_extract_keeps_the_answers_that_it_got_and_says_what_is_missing(with_ai, site):
    listed = "".join(f"<url><loc>{site / 'shop'}/{name}</loc></url>" for name in "ab")
    site.pages = {"/shop/a": html("A"), "/shop/b": html("B")}
    site.pages["/sitemap.xml"] = f"<urlset>{listed}</urlset>"
    with_ai.model.answer = lambda request: (
        '{"name": "A"}' if said(request).startswith("A") else Reply("{}", 400)
    )
    prompt = "The name, as ${OPENAI_API_KEY}"
    job = with_ai.post("/extract", {"urls": [site / "/shop/*"], "prompt": prompt})["job_id"]
    with_ai.wait(job)
    answer = with_ai.get(f"/extract/{job}")
    assert (answer["status"], answer["data"]) == ("completed", {"name": "A"})
    assert "2 of the URLs gave no answer" in answer["warning"]
    assert prompt in json.dumps(with_ai.model.requests[-1])


def test_a_job_that_a_fault_failed_is_carried_on(with_ai, site):
    site.pages = {"/": html("Home", "/a"), "/a": html("A")}
    config = config_for(site, features={"ai_summary": {}})
    with_ai.model.answer = lambda _: Reply("{}", 401)
    failed = with_ai.wait(with_ai.post("/crawl", config)["job_id"])
    wait_until(lambda: "completed_at" in with_ai.status(failed["job_id"]))
    with_ai.model.answer = lambda _: "A summary"
    status = with_ai.post("/crawl/sync", config, retry_failed=True)
    assert (failed["status"], status["status"]) == ("failed", "completed")
    assert (status["job_id"], status["pages_indexed"]) == (failed["job_id"], 2)


def test_what_the_server_lacks_or_forbids_is_refused_by_name(api, site):
    extraction = {"prompt": "Anything", "schema": {"type": "string", "pattern": "(a+)+$"}}
    for path, body, named in [
        ("/scrape", {"url": site / "/", "ai": {"summary": True}}, "OPENAI_API_KEY"),
        ("/extract", {"urls": [site / "/"], "prompt": "Anything"}, "OPENAI_API_KEY"),
        ("/crawl", config_for(site, features={"embeddings": {"model": "/a/folder"}}), "local"),
        ("/crawl", config_for(site, features={"ai_extraction": extraction}), "pattern"),
    ]:
        reply = api.request("POST", path, body)
        assert reply.status_code == 400
        assert named in reply.json()["error"]
