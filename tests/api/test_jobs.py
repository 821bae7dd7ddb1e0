import os
import signal
import time

import pytest

from tests.support.api import ApiServer
from tests.support.running import config_for, path_of, wait_until
from tests.support.site import html, tree


def refusal(reply):
    return reply.status_code, reply.json()["code"]


def test_a_finished_job_has_the_originals_status(api, crawled):
    assert crawled["status"] == "completed"
    assert (crawled["pages_indexed"], crawled["documents_sent"], crawled["errors"]) == (3, 3, 2)
    assert isinstance(crawled["duration_seconds"], int)
    assert "error_message" not in crawled
    assert api.status(crawled["job_id"])["completed_at"] == crawled["completed_at"]
    assert crawled["job_id"] in [job["job_id"] for job in api.get("/jobs", status="completed")]
    assert api.get("/jobs", limit=1, offset=1) == api.get("/jobs")[1:2]


def test_secrets_reach_the_site_and_no_answer(api, crawled, shop, meilisearch_server):
    assert {hit.headers["Authorization"] for hit in shop.hits} >= {"Bearer a-callers-token"}
    assert crawled["config"]["auth"] == {"bearer": "***"}
    job = f"/job/{crawled['job_id']}"
    for path in ("/jobs", "/stats", "/errors", f"{job}/events", f"{job}/results"):
        text = api.request("GET", path).text
        assert "a-callers-token" not in text
        assert meilisearch_server.key not in text
    for log in api.folder.parent.glob("node/**/*.log"):
        assert "a-callers-token" not in log.read_text()


def test_results_are_in_the_shape_of_scrape(api, crawled):
    results = {path_of(each["url"]): each for each in api.results(crawled["job_id"], limit=2)}
    assert set(results) == {"/", "/kettle", "/toaster", "/gone", "/broken"}
    kettle = results["/kettle"]
    assert (kettle["success"], kettle["status_code"]) == (True, 200)
    assert kettle["markdown"].startswith("A kettle boils water.")
    assert kettle["metadata"]["title"] == "Kettle <b>"
    assert (results["/gone"]["success"], results["/gone"]["error"]) == (False, "HTTP 404")


def test_the_report_is_filtered_and_paged(api, crawled, shop):
    path = f"/job/{crawled['job_id']}/report"
    first = api.get(path, outcome=["failed", "duplicate"], limit=2)
    second = api.get(path, outcome=["failed", "duplicate"], limit=2, cursor=first["next"])
    rows = first["urls"] + second["urls"]
    assert [path_of(row["url"]) for row in rows] == ["/broken", "/copy", "/gone"]
    assert (first["total"], second["next"]) == (3, None)
    assert (rows[2]["http_status"], rows[2]["linked_from"]) == (404, shop / "/")
    assert [row["url"] for row in api.get(path, search=".PNG FILE")["urls"]] == [shop / "/logo.png"]


def test_an_index_is_searched_by_url_uid_or_job(api, crawled, shop):
    names = {"url": shop / "/", "index_uid": crawled["index_uid"], "job_id": crawled["job_id"]}
    for name, value in names.items():
        found = api.post("/search", {"q": "kettle", name: value})
        assert [hit["url"] for hit in found["hits"]] == [shop / "/kettle"]
        assert (found["query"], found["estimatedTotalHits"]) == ("kettle", 1)
    (hit,) = api.post("/search", {"q": "boils", "snippets": True} | names)["hits"]
    assert {"text": "boils", "match": True} in hit["_snippet"]
    for body in ({"q": "x"}, {"q": "", "url": shop / "/"}, {"q": "x", "index_uid": "none"}):
        assert api.request("POST", "/search", body).status_code == 400


def test_a_search_takes_a_filter_and_facets(api, crawled, shop):
    body = {"q": "kettle", "job_id": crawled["job_id"]}
    assert api.post("/search", body | {"filter": "domain = elsewhere"})["hits"] == []
    options = {"filter": ["domain = 127.0.0.1"], "facets": ["urls_tags"], "snippets": True}
    found = api.post("/search", body | options | {"fields": ["url"]})
    assert found["facetDistribution"] == {"urls_tags": {"/kettle": 1}}
    (hit,) = found["hits"]
    assert hit.keys() == {"url", "_section", "_snippet"}
    assert (hit["_section"]["title"], hit["_section"]["url"]) == ("Kettle <b>", shop / "/kettle")
    for wrong in ({"filter": "domain =="}, {"hybrid": True}, {"hybrid": {"semanticRatio": 2}}):
        assert api.request("POST", "/search", body | wrong).status_code == 400


def test_one_page_is_read_from_the_index(api, crawled, shop):
    page = api.get("/page", url=shop / "/kettle#top", index_uid=crawled["index_uid"])
    assert page["metadata"]["description"] == "Boils"
    assert page["markdown"].startswith("A kettle")
    query = {"url": shop / "/gone", "job_id": crawled["job_id"]}
    assert refusal(api.request("GET", "/page", params=query)) == (404, "not_found")


def test_health_and_diagnostics(api, crawled, shop):
    assert api.get("/health")["status"] == "ok"
    services = {each["name"]: each["status"] for each in api.get("/health/services")["services"]}
    assert {"api", "frontier", "crawler"} <= set(services)
    assert "down" not in services.values()
    errors = api.get("/errors", job_id=crawled["job_id"])
    assert {each["url"] for each in errors["errors"]} == {shop / "/gone", shop / "/broken"}
    assert (errors["by_status"], errors["by_domain"]) == ({"404": 1, "500": 1}, [["127.0.0.1", 2]])
    (domain,) = api.get("/domains", filter="127.0.0.1")["domains"]
    assert domain["successful_requests"] >= 4
    assert domain["failed_requests"] >= 2
    assert api.get("/domains", filter="nowhere")["domains"] == []
    stats = api.get("/stats")
    assert stats["jobs"]["completed"] >= 1
    assert stats["meilisearch"]["available"] == ("MEILISEARCH_URL" in api.variables)


def test_a_finished_or_unknown_job_cannot_be_controlled(api, crawled):
    for method, end in (("DELETE", ""), ("POST", "/pause"), ("POST", "/resume")):
        assert refusal(api.request(method, f"/job/{crawled['job_id']}{end}")) == (409, "conflict")
        assert refusal(api.request(method, f"/job/none{end}")) == (404, "not_found")


def test_a_job_is_paused_and_resumed_and_read_meanwhile(api, site, gate):
    site.pages = tree(40) | {"/p1": gate.before(tree(40)["/p1"])}
    other = getattr(api, "twin", api)
    config = config_for(site, features={"block_split": {}}, colour="red")
    created = api.post("/crawl", config)
    job = created["job_id"]
    assert (created["status"], created["start_urls_count"]) == ("running", 1)
    assert "colour" in created["warnings"][0]
    assert other.post("/crawl", config)["job_id"] == job
    assert refusal(api.request("POST", f"/job/{job}/resume")) == (409, "conflict")
    early = wait_until(lambda: (it := api.get(f"/job/{job}/results"))["results"] and it)

    assert other.post(f"/job/{job}/pause")["status"] == "paused"
    assert refusal(api.request("POST", f"/job/{job}/pause")) == (409, "conflict")
    gate.set()
    wait_until(lambda: not api.status(job)["in_flight"])
    assert "/p6" not in site.asked
    assert api.status(job)["workers"] == 1
    assert api.post(f"/job/{job}/resume")["status"] == "running"

    assert api.wait(job)["status"] == "completed"
    late = other.get(f"/job/{job}/results", cursor=early["next"])
    urls = [each["url"] for each in early["results"] + late["results"]]
    assert (sorted(map(path_of, urls)), late["next"]) == (sorted(site.pages), None)
    assert api.results(job, limit=7) == early["results"] + late["results"]
    assert api.get("/page", url=site / "/p3", job_id=job)["metadata"]["title"] == "Page 3"


def test_a_job_that_is_under_way_keeps_its_first_order(api, site, gate):
    site.pages = tree(5) | {"/": gate.before(tree(5)["/"])}
    job = api.post("/crawl", config_for(site, auth={"bearer": "first"}))["job_id"]
    again = api.post("/crawl", config_for(site, max_pages=2))
    assert again["job_id"] == job
    assert [warning.partition(":")[0] for warning in again["warnings"]] == ["auth", "max_pages"]
    gate.set()
    assert api.wait(job)["pages_indexed"] == 5
    assert {hit.headers["Authorization"] for hit in site.page_hits} == {"Bearer first"}


def test_a_job_that_a_fresh_one_replaces_says_so(embedded, site, gate):
    site.pages = {"/": gate.before(html("Home"))}
    old = embedded.post("/crawl", config_for(site))["job_id"]
    new = embedded.post("/crawl", config_for(site), fresh=True)["job_id"]
    gate.set()
    assert "job_cancelled" in embedded.request("GET", f"/job/{old}/events").text
    assert embedded.wait(new)["status"] == "completed"


def test_a_jobs_time_leaves_out_its_wait_for_a_turn(embedded, site, gate):
    site.pages = {"/": gate.before(html("Home"))}
    first = embedded.post("/crawl", config_for(site))["job_id"]
    second = embedded.post("/crawl", config_for(site, max_depth=3))["job_id"]
    gate.set()
    assert embedded.wait(second)["started_at"] > embedded.wait(first)["completed_at"]


def test_bulk_starts_what_it_can_and_a_job_is_cancelled(api, site, gate):
    site.pages = {"/": gate.before(html("Home"))}
    answer = api.post("/crawl/bulk", [{"start_urls": []}, config_for(site), "/etc/hostname"])
    assert (answer["total"], [each["index"] for each in answer["errors"]]) == (3, [0, 2])
    assert answer["errors"][0]["error"].startswith("start_urls")
    job = answer["jobs"][0]["job_id"]
    assert api.request("DELETE", f"/job/{job}").json()["status"] == "cancelled"
    assert api.get(f"/job/{job}/results") == {"results": [], "next": None}


def test_a_job_whose_worker_died_is_restarted(api, site, gate):
    site.pages = tree(12) | {"/p1": gate.before(tree(12)["/p1"])}
    job = api.post("/crawl", config_for(site))["job_id"]
    wait_until(lambda: "/p1" in site.asked)
    newest = max((api.state_dir / "workers").iterdir(), key=lambda mark: mark.stat().st_mtime)
    os.kill(int(newest.name.split("-")[-2]), signal.SIGKILL)
    gate.set()
    seen = set()
    wait_until(lambda: seen.add(api.status(job)["status"]) or "completed" in seen, 90)
    assert seen == {"running", "completed"}
    assert api.status(job)["pages_indexed"] == 12


def test_a_killed_server_finishes_its_jobs_in_their_turn(own_server, site, other_site, gate):
    site.pages = tree(60) | {"/p2": gate.before(tree(60)["/p2"])}
    other_site.pages = tree(3)
    with own_server(SCRAPIX_RUNNING_JOBS="1", MAX_JOBS="2") as api:
        first = api.post("/crawl", config_for(site, headers={"X-Token": "kept"}))["job_id"]
        second = api.post("/crawl", config_for(other_site))
        assert second["status"] == "pending"
        assert api.request("POST", f"/job/{second['job_id']}/pause").status_code == 409
        third = api.request("POST", "/crawl", config_for(site, "/p1"))
        assert refusal(third) == (429, "rate_limited")
        wait_until(lambda: api.status(first)["pages_indexed"])
        api.kill()
        gate.set()
        assert not other_site.hits
        api.start()
        assert api.wait(first)["status"] == api.wait(second["job_id"])["status"] == "completed"
        results = api.results(first)
        assert sorted(path_of(each["url"]) for each in results) == sorted(site.pages)
        assert all(each["success"] for each in results)
        assert {hit.headers["X-Token"] for hit in site.page_hits} == {"kept"}
        assert max(hit.at for hit in site.hits) < min(hit.at for hit in other_site.hits)


def test_a_worker_that_cannot_work_fails_its_job(tmp_path, site):
    (tmp_path / "a-file").touch()
    with ApiServer(tmp_path, SCRAPIX_ARCHIVE_URL=tmp_path / "a-file" / "archive") as api:
        status = api.post("/crawl/sync", config_for(site))
        assert status["status"] == "failed"
        assert "archive" in status["error_message"]
        assert "job_failed" in api.request("GET", f"/job/{status['job_id']}/events").text


@pytest.mark.parametrize("index", ["embedded", "meilisearch"])
def test_an_old_batch_is_dropped_with_its_index(tmp_path, site, index, meilisearch_server):
    site.pages = tree(1)
    variables = {"SCRAPIX_BATCH_HOURS": 1 / 3600}
    if index == "meilisearch":
        variables |= {"MEILISEARCH_URL": meilisearch_server.url}
        variables |= {"MEILISEARCH_API_KEY": meilisearch_server.key}
    with ApiServer(tmp_path, **variables) as api:
        created = api.post("/batch/scrape", {"urls": [site / "/"]})
        assert api.wait(created["job_id"])["status"] == "completed"
        wait_until(lambda: time.sleep(0.1) or not api.get("/jobs"))
        reply = api.request("POST", "/search", {"q": "x", "index_uid": created["index_uid"]})
        assert reply.status_code == 400
