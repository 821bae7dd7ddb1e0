import json
import re
import socket

import pytest
import requests

from scrapix_scrapy import guard
from scrapix_scrapy.guard import AddressRefusedError, Guard
from tests.api.conftest import SECRET
from tests.support.api import ApiServer
from tests.support.running import PROJECT, config_for, path_of
from tests.support.site import Reply, html, redirect, tree

NOT_PUBLIC = """
0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.255.254 168.63.129.16
169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1
240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::ffff:0:10.0.0.1
64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:7f00:1:: fc00::1 fd00:ec2::254 fe80::1
fe80::1%eth0 fec0::1 ff02::1 ff0e::1
"""


def test_addresses_are_classified():
    assert [each for each in NOT_PUBLIC.split() if Guard().permits(each)] == []
    public = ["1.1.1.1", "172.32.0.1", "2606:4700::1111", "::ffff:1.1.1.1", "64:ff9b::1.1.1.1"]
    assert all(map(Guard().permits, public))
    allowing = Guard.allowing("10.1.0.0/16, fd00::/8")
    assert all(map(allowing.permits, ["10.1.2.3", "::ffff:10.1.2.3", "fd00::1"]))
    assert not allowing.permits("10.2.0.1")


def test_every_route_but_the_open_ones_needs_the_key(api):
    spec = json.loads((PROJECT / "contracts" / "openapi.json").read_text())
    for path, operations in spec["paths"].items():
        for method in operations:
            reply = api.request(method, path.replace("{job_id}", "x"), headers={})
            assert reply.status_code == (200 if path in ("/health", "/metrics") else 401), path
    for path in ("/docs", "/openapi.json"):
        assert api.request("GET", path, headers={}).status_code == 200


def test_the_consoles_own_files_are_open_under_a_strict_policy(api):
    names = [file.name for file in (PROJECT / "scrapix_scrapy" / "api" / "console").iterdir()]
    for path in ("/" if name == "index.html" else f"/console/{name}" for name in names):
        reply = api.request("GET", path, headers={})
        assert reply.status_code == 200, path
        policy = reply.headers["Content-Security-Policy"]
        sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
        assert policy.startswith("default-src 'none'")
        assert sources == {"'none'", "'self'", "'script'"}
    for path in ("/console/", "/console/missing.js", "/console/..%2Fapp.py"):
        assert api.request("GET", path, headers={}).status_code == 401
        assert api.request("GET", path).status_code == 404


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({}, "not_authenticated"),
        ({"X-API-Key": "wrøng"}, "invalid_api_key"),
        ({"Authorization": "Bearer wrong"}, "invalid_bearer_token"),
    ],
)
def test_a_wrong_key_is_named(embedded, headers, code):
    reply = embedded.request("GET", f"/jobs?api_key={embedded.key}", headers=headers)
    assert (reply.status_code, reply.json()["code"]) == (401, code)


def test_the_defaults_are_closed_and_limits_hold(tmp_path, site):
    unset = {"SCRAPIX_API_KEY": "", "SCRAPIX_ALLOW_NETWORKS": ""}
    with ApiServer(tmp_path, SCRAPIX_RATE_LIMIT=5, CORS_ORIGINS="https://a.test", **unset) as api:
        assert api.request("GET", "/jobs").status_code == 401
        api.key = re.search(r"key for this run is (\S{32})", api.log.read_text())[1]
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", api.port))
        assert api.request("POST", "/crawl", config_for(site)).status_code == 400
        preflight = {"Origin": "https://a.test", "Access-Control-Request-Method": "POST"}
        assert api.request("OPTIONS", "/crawl", headers=preflight).status_code == 200
        replies = (api.request("GET", "/jobs") for _ in range(200))
        limited = next(reply for reply in replies if reply.status_code != 200)
        assert (limited.status_code, limited.headers["Retry-After"]) == (429, "1")
        assert not site.hits


def test_bodies_that_are_too_large_or_not_json(api, site):
    def post(path, data):
        reply = api.request("POST", path, data=data)
        return reply.status_code, reply.json()["code"]

    large = b" " * (2 * 2**20 + 1)
    for path in ("/crawl", "/parse"):
        assert post(path, large) == post(path, iter([large])) == (413, "payload_too_large")
        for body in (b"{", b"[" * 5000, b'{"url": "\\ud800"}', b'{"a": NaN}', b"\xff", b"", b"1"):
            assert post(path, body) == (400, "validation_error")
    urls = [site / f"/{number}" for number in range(1001)]
    assert post("/crawl", json.dumps({"start_urls": urls})) == (400, "validation_error")
    assert post("/batch/scrape", json.dumps({"urls": urls})) == (400, "validation_error")


@pytest.mark.parametrize(
    "host",
    ["127.0.0.2", "2130706434", "0x7f.2", "[::ffff:127.0.0.2]", "private.test", "mapped.test"],
)
def test_a_private_address_is_refused_on_every_route(api, site, private_site, host):
    url = private_site.url.replace("127.0.0.2", host) + "/"
    site.pages["/out"] = redirect(url)
    bodies = [
        ("/scrape", {"url": url}),
        ("/scrape", {"url": site / "/out"}),
        ("/parse", {"url": url}),
        ("/map", {"url": url}),
        ("/batch/scrape", {"urls": [url]}),
        ("/extract", {"urls": [url], "prompt": "Anything"}),
        ("/crawl", {"start_urls": [url]}),
        ("/crawl", config_for(site, proxy={"urls": [site.url], "tiered": [[url]]})),
        ("/crawl", config_for(site, sitemap={"urls": [url]})),
        ("/crawl", config_for(site, url_rewrite={"from": url, "to": site / "/"})),
        ("/crawl", config_for(site, meilisearch={"url": url, "api_key": "k"})),
    ]
    for path, body in bodies:
        reply = api.request("POST", path, body)
        assert reply.status_code == 400, body
        assert "not a public address" in reply.json()["error"]
    assert not private_site.hits


def test_only_a_names_permitted_addresses_are_connected_to(embedded, site):
    site.pages = tree(1)
    port = int(site.url.rpartition(":")[2])
    with socket.create_server(("127.0.0.2", port)) as private:
        assert embedded.post("/scrape", {"url": f"http://mixed.test:{port}/"})["success"]
        private.setblocking(False)
        with pytest.raises(BlockingIOError):
            private.accept()


def test_workers_are_guarded_too(api, site, private_site):
    by_name = private_site.url.replace("127.0.0.2", "private.test")
    site.pages = {
        "/": html("Home", private_site / "/link", by_name + "/named", "/out"),
        "/out": redirect(private_site / "/redirected"),
        "/robots.txt": f"Sitemap: {private_site / '/listed.xml'}",
    }
    config = config_for(site, allowed_domains=["127.0.0.1", "127.0.0.2", "private.test"])
    job = api.post("/crawl/sync", config)["job_id"]
    refused = api.get(f"/job/{job}/report", search="not a public address")["urls"]
    paths = {path_of(row["url"]) for row in refused}
    assert paths == {"/link", "/named", "/redirected", "/listed.xml"}
    assert not private_site.hits


def test_a_callers_meilisearch_cannot_redirect_inwards(api, site, private_site):
    site.fallback = redirect(private_site / "/", 307)
    reply = api.request("POST", "/crawl", config_for(site, meilisearch={"url": site.url}))
    assert "not a public address" in reply.json()["error"]
    assert not private_site.hits


def test_a_name_that_changes_its_answer_is_checked_again(monkeypatch, private_site):
    answer = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", 0))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: list(answer))
    monkeypatch.setattr(guard, "_active", Guard.allowing("127.0.0.1"))
    url = private_site.url.replace("127.0.0.2", "turncoat.test")
    guard.active().check("turncoat.test")
    answer[0] = (*answer[0][:4], ("127.0.0.2", 0))
    guard._look_up.cache_clear()
    with guard.session_for(url) as session, pytest.raises(AddressRefusedError):
        session.get(url)
    assert not private_site.hits


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"headers": {"X-Leak": "${OPERATORS_SECRET}"}}, "variable"),
        ({"additional_request_headers": {"X-Leak": "a ${OPERATORS_SECRET}"}}, "variable"),
        ({"archive": {"url": "warcs"}}, "archive.url"),
        ({"archive": {"url": "s3://operators-bucket/x"}}, "archive.url"),
        ({"start_urls": ["file:///etc/hostname"]}, "start_urls"),
        ({"features": {"markdown": {"converter": "os.system"}}}, "converter"),
    ],
)
def test_a_config_gets_nothing_of_the_machine(api, site, keys, named):
    reply = api.request("POST", "/crawl", config_for(site) | keys)
    assert reply.status_code == 400
    assert named in reply.json()["error"]
    assert SECRET not in reply.text


def test_a_config_is_never_a_path(embedded, site, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(config_for(site)))
    assert embedded.request("POST", "/crawl", str(tmp_path / "config.json")).status_code == 400


def test_the_operators_key_goes_only_to_the_operators_index(clustered, site, meilisearch_server):
    site.fallback = Reply("{}", 401, content_type="application/json")
    for keys in ({"meilisearch": {"url": site.url}}, {"meilisearch_url": site.url}):
        assert clustered.request("POST", "/crawl", config_for(site, **keys)).status_code == 400
    assert len(site.hits) == 2
    assert meilisearch_server.key not in "".join(str(hit.headers) for hit in site.hits)
    own = config_for(site, meilisearch={"url": meilisearch_server.url})
    assert "needs an API key" in clustered.request("POST", "/crawl", own).json()["error"]


def test_a_callers_own_meilisearch_is_written_and_read(embedded, site, in_meilisearch):
    site.pages = tree(3)
    job = embedded.post("/crawl/sync", config_for(site, **in_meilisearch))["job_id"]
    assert len(embedded.results(job)) == 3
    assert len(embedded.post("/search", {"q": "Page", "job_id": job})["hits"]) == 3
    server, uid = in_meilisearch["meilisearch"], in_meilisearch["index_uid"]
    headers = {"Authorization": f"Bearer {server['api_key']}"}
    stats = requests.get(f"{server['url']}/indexes/{uid}/stats", headers=headers, timeout=10)
    assert stats.json()["numberOfDocuments"] == 3
