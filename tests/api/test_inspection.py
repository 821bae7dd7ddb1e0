"""/inspect, a job's broken links and its report's filter."""

import json

from scrapix_scrapy.cli import main
from scrapix_scrapy.client import Client
from tests.support.running import config_for
from tests.support.site import html, prose, redirect

CHINESE = "/%E4%B8%AD%E6%96%87"


def test_a_url_is_explained_and_broken_links_are_listed(api, site, capsys):
    site.pages = {
        "/": html("Home", "/a", "/old", "/gone", "/中文", "/logo.png"),
        "/a": html("A", "/gone"),
        "/old": redirect("/gone"),
        CHINESE: html("Chinese", "/gone"),
    }
    status = api.post("/crawl/sync", config_for(site))
    job, index = status["job_id"], status["index_uid"]

    pasted = f" {site.url}/中文?utm_source=x#top "
    answer = api.get("/inspect", url=pasted, job_id=job, fetch=True)
    assert answer["page"] == api.get("/page", url=site / CHINESE, job_id=job)
    assert (answer["outcome"], answer["linked_from"]) == ("new", [site / "/"])
    assert (answer["live"]["markdown"], answer["live"]["diff"]) == (prose("Chinese"), "")
    gone = api.get("/inspect", url="/gone", index_uid=index, linked_from_limit=1)
    assert (gone["linked_from"], gone["linked_from_total"]) == ([site / "/"], 3)

    def broken(**query):
        return api.get(f"/job/{job}/broken-links", **query)

    first = broken(limit=1)
    assert first["links"][0]["linked_from"] == [site / "/", site / CHINESE, site / "/a"]
    second = broken(limit=1, cursor=first["next"])
    assert (second["links"][0]["redirects_to"], second["total"]) == (site / "/gone", 2)
    assert second["next"] is None
    assert [link["url"] for link in broken(search="中文")["links"]] == [site / "/gone"]

    for search in (pasted, "中", "%e4%b8%ad", "/中文#top"):
        report = api.get(f"/job/{job}/report", search=search, outcome="failed")
        assert (report["urls"], report["counts"]) == ([], {"new": 1})

    with Client(api.url, api.key) as client:
        assert list(client.broken_links(job)) == broken()["links"]
    remote = ["--api-url", api.url, "--api-key", api.key]
    assert main(["inspect", "/logo.png", "--index-uid", index, "--json", *remote]) == 0
    assert json.loads(capsys.readouterr().out)["rule"] == "file type"
    assert main(["report", job, *remote]) == main(["report", job, "--csv", *remote]) == 0
    shown = capsys.readouterr().out
    assert f"    on {site / '/a'}\n" in shown
    assert f"{site / '/gone'},failed,HTTP 404,404,{site / '/a'},true\n" in shown


def test_a_fetch_stays_behind_the_address_guard(embedded, site, private_site):
    site.pages = {"/": html("Home"), "/out": redirect(private_site / "/")}
    job = embedded.post("/crawl/sync", config_for(site))["job_id"]
    query = {"url": private_site / "/", "job_id": job}
    assert embedded.get("/inspect", **query)["reason"] == "off the site"
    assert embedded.request("GET", "/inspect", params=query | {"fetch": 1}).status_code == 400
    live = embedded.get("/inspect", url="/out", job_id=job, fetch=True)["live"]
    assert "not a public address" in live["reason"]
    assert not private_site.hits

    for query, code in (({}, 400), ({"index_uid": "none"}, 404), ({"job_id": "none"}, 404)):
        assert embedded.request("GET", "/inspect", params=query | {"url": "/"}).status_code == code


def test_a_fetch_has_the_credentials_of_a_saved_config(embedded, site):
    site.pages = {"/": html("Home")}
    config = config_for(site, auth={"bearer": "secret"})
    with Client(embedded.url, embedded.key) as client:
        job = client.crawl_and_wait(config)["job_id"]
        assert "auth" in client.inspect("/", job_id=job, fetch=True)["live"]["warning"]
        assert "Authorization" not in site.hits[-1].headers
        saved = client.save_config("inspected", config)["id"]
        client.wait(client.trigger_config(saved)["job_id"])
        site.hits.clear()
        assert "warning" not in client.inspect("/", job_id=job, fetch=True)["live"]
        assert site.hits[-1].headers["Authorization"] == "Bearer secret"
        client.delete_config(saved)
