import pytest

from tests.support.api import FENCED_PATH
from tests.support.running import Crawled, ask, config_for, crawl, run
from tests.support.site import Reply, html, prose, redirect, tree


def test_a_site_on_a_port_is_followed_and_other_ports_are_not(site, other_site):
    site.pages = {"/": html("Home", "/a", other_site / "x", "mailto:a@b.c"), "/a": html("A")}
    assert crawl(config_for(site)).paths == {"/", "/a"}
    assert other_site.hits == []


def test_allowed_domains_names_the_hosts(site, other_site):
    site.pages = {"/": html("Home", other_site / "x")}
    other_site.pages = {"/x": html("X")}
    assert crawl(config_for(site, allowed_domains=["127.0.0.1"])).paths == {"/", "/x"}


@pytest.mark.parametrize("start", ["/docs", "/docs/", "/docs/index.html", "/docs/intro"])
def test_a_start_path_confines_the_crawl_to_its_directory(site, start, caplog):
    links = "/docs/a", "/blog/b", "/docs-old/c"
    site.pages = {path: html(path, *links) for path in (start, *links)}
    caplog.set_level("INFO")
    crawled = crawl(config_for(site, start))
    assert crawled.paths == {start, "/docs/a"}
    assert "outside the start URL's directory" in crawled.report["/blog/b"]["reason"]
    assert f"Keeping to {site.url.removeprefix('http://')}/docs/" in caplog.text


def test_many_start_urls_keep_their_directories_and_share_one_notice(site, caplog, back_end):
    site.pages = {f"/old/{n}": redirect(f"/{n}/intro") for n in range(8)}
    for n in range(8):
        site.pages[f"/{n}/intro"] = html(f"Intro {n}", f"/{n}/more", "/old/page")
        site.pages[f"/{n}/more"] = html(f"More {n}")
    caplog.set_level("INFO")
    config = {"start_urls": [site / f"old/{n}" for n in range(8)]}
    crawled = crawl(config)
    assert crawled.paths == {f"/{n}/{name}" for n in range(8) for name in ("intro", "more")}
    assert "outside the start URL's directory" in crawled.report["/old/page"]["reason"]
    assert caplog.text.count("Keeping to") == 1
    # A later job learns from the state where the start URLs led.
    site.pages["/7/new"] = html("New")
    assert "/7/new" in crawl(config, only=[site / "7/new"]).paths


def test_a_start_page_that_links_beneath_itself_is_the_directory(site):
    links = "/docs/v2/a", "/docs/v1"
    site.pages = {path: html(path, *links) for path in ("/docs/v2", *links)}
    assert crawl(config_for(site, "/docs/v2")).paths == {"/docs/v2", "/docs/v2/a"}


def test_patterns_choose_what_is_crawled_and_what_is_indexed(site):
    site.pages = {
        "/": html("Home", "/docs", "/shop"),
        "/docs": html("Docs", "/docs/a/b", "/docs/private/key"),
        "/docs/a/b": html("B"),
    }
    patterns = {
        "include": [site / "docs/**"],
        "exclude": ["**/private/**"],
        "index_only": [site / "docs/*/*"],
    }
    crawled = crawl(config_for(site, url_patterns=patterns))
    assert crawled.paths == {"/docs/a/b"}
    assert sorted(site.asked) == ["/", "/docs", "/docs/a/b"]
    assert "exclude" in crawled.report["/docs/private/key"]["reason"]
    assert "include" in crawled.report["/shop"]["reason"]
    assert "index_only" in crawled.report["/docs"]["reason"]


def test_a_redirect_does_not_carry_the_crawl_off_the_site(site, other_site):
    site.pages = {
        "/": html("Home", "/away", "/local"),
        "/away": redirect("/hop"),
        "/hop": redirect(other_site / "x"),
        "/local": redirect("file:///etc/passwd"),
    }
    crawled = crawl(config_for(site))
    assert other_site.hits == []
    assert "off the site" in crawled.report["/hop"]["reason"]
    assert crawled.report["/local"]["outcome"] == "failed"


def test_a_start_url_that_redirects_moves_scope_robots_and_sitemaps(site, other_site):
    site.pages = {"/": redirect(other_site / "docs/")}
    other_site.pages = {
        "/robots.txt": "User-agent: *\nDisallow: /docs/secret",
        "/sitemap.xml": other_site / "docs/listed",
        "/docs/": html("Docs", "a", "secret", "/blog", site / "back"),
        "/docs/a": html("A"),
        "/docs/listed": html("Listed"),
    }
    assert crawl(config_for(site)).paths == {"/docs/", "/docs/a", "/docs/listed"}
    assert site.asked == ["/"]
    assert "/docs/secret" not in other_site.asked


def test_links_resolve_against_the_base_or_else_the_final_url(site):
    link = '<a href="setup">setup</a> <img src="x.png" alt="x">'
    site.pages = {
        "/": html("Home", "/old", "/based"),
        "/old": redirect("/v2/guide/"),
        "/v2/guide/": html("Guide", text=f"guide {link}"),
        "/based": html("Based", text=f"based {link}", head='<base href="/v3/">'),
        "/v2/guide/setup": html("Setup 2"),
        "/v3/setup": html("Setup 3"),
    }
    crawled = crawl(config_for(site))
    assert crawled.paths == {"/", "/v2/guide/", "/based", "/v2/guide/setup", "/v3/setup"}
    markdown = {each["title"]: each["markdown"] for each in crawled.documents}
    assert f"({site / 'v2/guide/setup'})" in markdown["Guide"]
    assert f"({site / 'v3/x.png'})" in markdown["Based"]


def test_a_url_is_fetched_as_written_and_known_by_its_identity(site):
    site.pages = {
        "/": html(
            "Home", "/guide/", "/guide", "/q?b=2&a=1&utm_source=x#top", "/q?a=1&b=2", "/q?a=2"
        ),
        "/guide/": html("Guide"),
        "/q?b=2&a=1&utm_source=x": html("One"),
        "/q?a=2": html("Two"),
    }
    assert crawl(config_for(site)).paths == {"/", "/guide/", "/q?a=1&b=2", "/q?a=2"}
    assert "/q?a=1&b=2" not in site.asked


def test_a_cookie_starts_no_download_of_the_public_suffix_list(site, tmp_path):
    site.pages = {"/": Reply(html("Home"), headers={"Set-Cookie": "ok=1"})}
    fenced = {"PYTHONPATH": FENCED_PATH, "TLDEXTRACT_CACHE": str(tmp_path)}
    resolver = "TWISTED_DNS_RESOLVER=scrapy.resolver.CachingHostnameResolver"
    result = run("scrapy", "crawl", "site", "-a", f"url={site.url}", "-s", resolver, env=fenced)
    assert (result.returncode, site.asked) == (0, ["/"])
    assert "publicsuffix" not in result.stderr and not list(tmp_path.iterdir())


def test_redirects_that_come_back_are_followed_and_loops_end(site):
    def needs_cookie(hit):
        return html("Gated") if hit.headers["Cookie"] == "ok=1" else redirect("/cookie", 302)

    site.pages = {
        "/": html("Home", "/gated", "/t?utm_source=x", "/ping", "/meta"),
        "/gated": needs_cookie,
        "/cookie": Reply(status=302, headers={"Location": "/gated", "Set-Cookie": "ok=1"}),
        "/t?utm_source=x": redirect("/t"),
        "/t": html("T"),
        "/ping": redirect("/pong"),
        "/pong": redirect("/ping"),
        "/meta": html("Moved", head='<meta http-equiv="refresh" content="0; url=/new">'),
        "/new": html("New"),
    }
    crawled = crawl(config_for(site))
    assert crawled.paths == {"/", "/gated", "/t", "/new"}
    rows = ask("report", crawled.status["job_id"])["urls"]
    assert [row["reason"] for row in rows if row["outcome"] == "failed"] == ["redirects in a loop"]


def canonical(path):
    return f'<link rel="canonical" href="{path}">'


def test_pages_that_name_one_canonical_url_give_one_document(site):
    site.pages = {
        "/": html("Home", "/a.html", "/a?ref=1"),
        "/a": html("A", head=canonical("/a")),
        "/a.html": html("A as a file", text=prose("A"), head=canonical("/a")),
        "/a?ref=1": html("A from an ad", text=prose("A") + " Welcome", head=canonical("/a")),
    }
    crawled = crawl(config_for(site))
    assert crawled.paths == {"/", "/a"}
    assert f"duplicate of {site / 'a'}" in crawled.report["/a.html"]["reason"]


@pytest.mark.parametrize("archive", [True, False])
def test_a_canonical_url_that_is_not_indexed_merges_nothing(site, other_site, archive):
    site.pages = {
        "/": html("Home", "/dead", "/away", "/shy", "/x", "/y"),
        "/dead": html("Dead", head=canonical("/404")),
        "/away": html("Away", head=canonical(other_site / "away")),
        "/shy": html("Shy", head=canonical("/noindex")),
        "/noindex": html("No", head='<meta name="robots" content="noindex">'),
        "/x": html("X", head=canonical("/y")),
        "/y": html("Y", head=canonical("/x")),
    }
    config = config_for(site, archive={"enabled": archive})
    assert crawl(config).paths == {"/", "/dead", "/away", "/shy", "/x", "/y"}
    assert site.asked.count("/dead") == (1 if archive else 2)
    again = crawl(config)
    assert again.counts["unchanged"] == 6
    assert again.status["documents_sent"] == 0


@pytest.mark.parametrize("limit", [1, 10])
def test_max_pages_is_exact(site, limit, back_end):
    site.pages = tree(201, fan_out=200)
    crawled = crawl(config_for(site, max_pages=limit, concurrency={"max_concurrent_requests": 32}))
    assert len(site.asked) == len(crawled.documents) == limit
    assert crawled.status["capped"]
    assert crawled.status["queued"] == 201 - limit


def test_redirect_hops_and_retries_are_not_charged(site):
    site.pages = {"/": redirect("/home"), "/home": html("Home", "/a", "/b"), "/a": redirect("/c")}
    site.pages["/c"] = html("C")
    assert crawl(config_for(site, max_pages=2)).paths == {"/home", "/c"}


def test_a_url_refused_for_depth_stays_open_to_a_shorter_path(site, back_end):
    site.pages = {
        "/": html("Home", "/slow", "/long1"),
        "/slow": Reply(html("Slow", "/x"), wait=1.5),
        "/long1": html("Long 1", "/long2"),
        "/long2": html("Long 2", "/x"),
        "/x": html("X", "/y"),
        "/y": html("Y", "/z"),
    }
    crawled = crawl(config_for(site, max_depth=3))
    assert crawled.paths == site.pages.keys()
    assert "max_depth" in crawled.report["/z"]["reason"]
    assert crawled.counts == {"new": 6, "skipped": 1}
    assert len(site.asked) == 6


def test_query_variants_past_the_limit_are_reported_and_cap_the_job(site, back_end):
    site.pages = {"/": html("Home", *(f"/q?n={n}" for n in range(5)))}
    site.fallback = lambda hit: html(hit.path) if "?" in hit.path else Reply(status=404)
    crawled = crawl(config_for(site, max_query_variants=3))
    assert crawled.counts == {"new": 4, "skipped": 2}
    assert crawled.status["capped"]


def test_a_job_with_no_start_page_fails_and_one_start_page_is_enough(site):
    assert "HTTP 404" in Crawled(config_for(site)).error
    site.pages = {"/b/": html("B")}
    assert crawl({"start_urls": [site / "a/", site / "b/"]}).paths == {"/b/"}
