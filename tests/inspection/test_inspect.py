"""`scrapix inspect`, for every way in which a page can be absent."""

from contextlib import closing

import pytest

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.stores.index import open_index
from tests.support.running import Crawled, ask, config_for, crawl, path_of, save
from tests.support.site import Reply, html, prose, redirect
from tests.support.themes import BANNER, blog, themed

NO_SITEMAP = {"sitemap": {"enabled": False}}


@pytest.fixture
def inspector(tmp_path):
    """Asks about a URL with that config."""

    def for_config(config):
        file = save(tmp_path, config)
        return lambda url, *options: ask("inspect", url, "-f", file, *options)

    return for_config


def paths(answer):
    return [path_of(url) for url in answer["linked_from"]]


def meta(content):
    return f'<meta name="robots" content="{content}">'


def sitemap(site, *listed):
    entries = "".join(f"<url><loc>{site / path}</loc></url>" for path in listed)
    return Reply(f"<urlset>{entries}</urlset>", content_type="application/xml")


ABSENT = {
    "/d/private/a": ("skipped", "excluded by", 'url_patterns.exclude: "/d/private/**"'),
    "/d/private/unlinked": ("unseen", "excluded by", 'url_patterns.exclude: "/d/private/**"'),
    "/blog/post": ("skipped", "outside the start URL's directory", "start_urls"),
    "/d/robots": ("skipped", "forbidden by robots.txt", "robots.txt"),
    "/d/noindex": ("skipped", "noindex", '<meta name="robots">'),
    "/d/noindex-header": ("skipped", "noindex", '<meta name="robots">'),
    "/d/tags/x": ("skipped", "followed only", 'url_patterns.index_exclude: "/d/tags/*"'),
    "/d/print": ("duplicate", "its canonical URL", '<link rel="canonical">'),
    "/d/a-longer-copy": ("duplicate", "duplicate of", "features.dedup"),
    "/d/old": ("redirected", "redirects to", "HTTP redirect"),
    "/d/loop": ("failed", "loop", "HTTP redirect"),
    "/d/gone": ("failed", "HTTP 404", ""),
    "/d/error": ("failed", "HTTP 500", ""),
    "/d/members": ("failed", "HTTP 403", "auth"),
    "/d/empty": ("skipped", "no text", "content"),
    "/d/manual.pdf": ("skipped", "not a page", "features.pdf"),
    "/d/sheet.xlsx": ("skipped", "not a page", "features.documents"),
    "/d/data.json": ("skipped", "not a page", "response_filter"),
    "/d/picture": ("skipped", "not a page: image/png", "file type"),
    "/d/unendorsed": ("unseen", "nofollow", "nofollow"),
    "/d/behind-meta": ("unseen", "nofollow", "nofollow"),
    "/d/behind-header": ("unseen", "nofollow", "nofollow"),
    "/d/orphan": ("unseen", "no page that was crawled links to it, and no sitemap", ""),
    "/sitemap.xml": ("sitemap", "list of pages", "sitemap"),
}


def awkward_site(site):
    unlinked = ("/d/private/unlinked", "/d/unendorsed", "/d/orphan", "/d/a-longer-copy")
    links = [it for it in ABSENT if it not in unlinked and "behind" not in it and "xml" not in it]
    links += ["/d/a", "/d/b/", "/d/meta", "/d/header", "/d/中文 页", "/d/q?a=1&b=2"]
    home = html("Home", *links)
    site.pages = {
        "/robots.txt": Reply(
            "User-agent: other\nDisallow: /d/robots*\n\nUser-agent: *\nDisallow: /d/rob\n",
            content_type="text/plain",
        ),
        "/sitemap.xml": sitemap(site, "/d/listed"),
        "/d/": home.replace("<nav>", '<nav><a rel="nofollow" href="unendorsed">x</a>'),
        "/d/a": html("A", "/d/b/#part", "/d/a", "/d/to-copy"),
        "/d/to-copy": html("To the copy", "/d/a-longer-copy"),
        "/d/b/": html("B", "../a?utm_source=b"),
        "/d/a-longer-copy": html("A"),
        "/d/print": html("B", head='<link rel="canonical" href="/d/b/">'),
        "/d/noindex": html("Noindex", head=meta("noindex")),
        "/d/noindex-header": Reply(html("Header"), headers={"X-Robots-Tag": "noindex"}),
        "/d/meta": html("Meta", "behind-meta", head=meta("nofollow")),
        "/d/header": Reply(html("No", "behind-header"), headers={"X-Robots-Tag": "nofollow"}),
        "/d/old": redirect("/d/older"),
        "/d/older": redirect("/d/print"),
        "/d/loop": redirect("/d/loop"),
        "/d/error": Reply("no", 500),
        "/d/members": Reply("no", 403),
        "/d/empty": html("Empty", text=""),
        "/d/picture": Reply(b"\x89PNG\r\n\x1a\n", content_type="image/png"),
        "/d/%E4%B8%AD%E6%96%87%20%E9%A1%B5": html("Chinese"),
    } | {
        path: html(path)
        for path in ("/d/listed", "/d/tags/x", "/d/orphan", "/d/robots", "/d/q?a=1&b=2")
    }
    return {"url_patterns": {"exclude": ["/x/**", "/d/private/**"], "index_exclude": ["/d/tags/*"]}}


def test_each_absent_page_has_its_outcome_reason_and_rule(site, stores, inspector):
    config = config_for(site, "/d/", **awkward_site(site), **stores)
    crawled, inspect = crawl(config), inspector(config)
    requests = len(site.hits)

    for path, (outcome, reason, rule) in ABSENT.items():
        answer = inspect(site / path)
        assert (answer["url"], answer["indexed"], answer["documents"]) == (site / path, False, [])
        assert answer["outcome"] == outcome and reason in answer["reason"], answer
        assert answer.get("rule", "").startswith(rule) and ("rule" in answer) == bool(rule), answer
    assert inspect("http://127.0.0.1:1/d/a")["reason"] == "off the site"
    assert paths(inspect("/d/unendorsed")) == paths(inspect("/d/gone")) == ["/d/"]
    assert paths(inspect("/d/behind-meta")) == ["/d/meta"]
    assert paths(inspect("/d/behind-header")) == ["/d/header"]
    assert inspect("/d/old")["target"] == {
        "url": site / "/d/b/",
        "indexed": True,
        "outcome": "new",
        "reason": "added to the index",
    }
    assert inspect("/d/listed")["sitemap"] == site / "/sitemap.xml"
    for similar in ("/d/b", "/d/B/", "/d/b/index.html", "/d/b/?print=1", "/d/b/."):
        answer = inspect(similar)
        assert answer["indexed"] or answer["similar"] == [site / "/d/b/"]

    answer = inspect("/d/a")
    assert answer["documents"] == [it for it in crawled.documents if it["url"] == site / "/d/a"]
    assert (answer["page"]["markdown"], answer["job_id"]) == (prose("A"), crawled.status["job_id"])
    assert paths(answer) == ["/d/", "/d/b/"]

    host = site.url.removeprefix("http://")
    for pasted, path in {
        f"  {site.url}/d/a#install\n": "/d/a",
        f"<{site.url}/d/a?utm_campaign=x&fbclid=1#:~:text=w1>": "/d/a",
        f"\u200f{site.url.upper()}/d/%61\u200e": "/d/a",
        f"[A]({site.url}/d/a;jsessionid=1F)": "/d/a",
        f"{host}/d/q?b=2&gclid=7&a=1": "/d/q?a=1&b=2",
        "a": "/d/a",
        f"{site.url}/d/中文 页": "/d/%E4%B8%AD%E6%96%87%20%E9%A1%B5",
        "/d/%e4%b8%ad%e6%96%87%20%e9%a1%b5": "/d/%E4%B8%AD%E6%96%87%20%E9%A1%B5",
    }.items():
        answer = inspect(pasted)
        assert (answer["url"], answer["indexed"]) == (site / path, True), pasted
    assert len(site.hits) == requests


def test_only_pages_that_may_hold_a_link_count_as_failed(site, inspector):
    site.pages = {"/": html("Home", "/a", "/b", "/c", "/gone")} | {
        f"/{it}": html(it) for it in "abc"
    }
    config = config_for(site)
    crawl(config)
    del site.pages["/a"], site.pages["/b"]
    site.pages["/c"] = Reply("no", 500)
    crawl(config)
    assert inspector(config)("/orphan")["reason"].endswith("but 1 of the pages failed")


def test_paths_in_other_scripts_are_printed_in_their_letters(site, tmp_path, capsys):
    file = save(tmp_path, config_for(site))
    for path, shown in {"/%D0%B4%20a": "/д%20a", "/%D0%B4%E2%80%AE%FF": "/д%E2%80%AE%FF"}.items():
        assert main(["inspect", path, "-f", str(file)]) == 0
        assert capsys.readouterr().out.splitlines()[0] == site.url + shown


def test_limits_are_named_for_what_lies_past_them(site, back_end, inspector):
    site.pages = {"/": html("Home", "/1")} | {f"/{n}": html(n, f"/{n + 1}") for n in range(1, 6)}
    for limit, outcome in (("max_pages", "queued"), ("max_depth", "skipped")):
        value = 3 if limit == "max_pages" else 2
        config = config_for(site, index_uid=limit, **{limit: value})
        crawl(config)
        first, further = map(inspector(config), ("/3", "/5"))
        assert (first["outcome"], paths(first)) == (outcome, ["/2"])
        assert (further["outcome"], paths(further)) == ("unseen", [])
        for answer in (first, further):
            assert limit in answer["reason"] and answer["rule"] == f"{limit}: {value}"


def test_a_trap_and_a_soft_404(site, inspector):
    def page(hit):
        if "page=" not in hit.path:
            return html("Oh", text=f"There is nothing at {hit.path}.")
        number = int(hit.path.partition("=")[2])
        return html("List", f"?page={number + 1}", text="No results.")

    site.pages, site.fallback = {"/": html("Home", "/list?page=1", "/missing")}, page
    config = config_for(site)
    crawled, inspect = crawl(config), inspector(config)
    [trap] = [path for path, row in crawled.report.items() if "trap" in row.get("reason", "")]
    assert (inspect(trap)["rule"], inspect(trap)["linked_from_total"]) == (
        "crawl trap detection",
        1,
    )
    assert inspect("/missing")["rule"] == "soft 404 detection"
    assert "incomplete at" in inspect("/list?page=9999")["reason"]


def test_a_page_is_followed_through_its_history(site, stores, inspector, tmp_path):
    names = [f"/p{number}" for number in range(6)]
    site.pages = {"/": html("Home", *names)} | {name: html(name) for name in names}
    config = config_for(site, **NO_SITEMAP, **stores)
    inspect = inspector(config)
    assert "no record of a crawl" in inspect("/p0")["reason"]
    crawl(config)

    del site.pages["/p0"]
    site.pages |= {"/": html("Home", *names[2:], "/new"), "/p2": Reply("", 503), "/new": html("N")}
    second = crawl(config).status["job_id"]
    assert [inspect("/p0")[name] for name in ("outcome", "reason")] == ["removed", "HTTP 404"]
    assert inspect("/p1")["indexed"] and "no link led to it" in inspect("/p1")["reason"]
    failed = inspect("/p2")
    assert (failed["indexed"], failed["outcome"]) == (True, "failed")
    assert "keeps its earlier documents" in failed["advice"]

    site.pages["/p2"] = html("/p2")
    third = crawl(config).status["job_id"]
    assert [inspect("/p0")[name] for name in ("outcome", "job_id")] == ["removed", second]

    site.pages["/p3"] = html("/p3", head=meta("noindex"))
    refresh = crawl(config, only=["/p3"]).status["job_id"]
    assert [inspect("/p3")[name] for name in ("reason", "job_id")] == ["noindex", refresh]
    assert inspect("/p4")["job_id"] == third

    ask("rollback", second, "-f", save(tmp_path, config))
    assert inspect("/new")["reason"] == "removed by a rollback"
    for restored in map(inspect, ("/p0", "/p3")):
        assert restored["indexed"] and restored["rule"] == "scrapix rollback"


def test_pages_that_the_guard_or_an_outage_keeps(site, inspector):
    names = [f"/p{number}" for number in range(20)]
    pages = {"/": html("Home", *names)} | {name: html(name) for name in names}
    site.pages = dict(pages)
    config = config_for(site, **NO_SITEMAP)
    crawl(config)
    inspect = inspector(config)

    site.pages |= dict.fromkeys(names[:5], html("Down", text="We are down for maintenance."))
    crawl(config)
    held = inspect("/p0")
    assert (held["indexed"], held["rule"]) == (True, "outage detection")
    assert held["page"]["markdown"] == prose("/p0")

    site.pages = {path: page for path, page in pages.items() if path not in names[5:]}
    assert Crawled(config).error
    guarded = inspect("/p9")
    assert (guarded["indexed"], guarded["reason"]) == (True, "HTTP 404")
    assert "15 of the 21 indexed pages would be removed" in guarded["advice"]


def test_not_due_unlinked_and_deleted_by_another(site, inspector, state_dir, monkeypatch):
    monkeypatch.setattr("scrapix_scrapy.worker.leader.due.MIN_SAMPLE", 1)
    monkeypatch.setattr("scrapix_scrapy.worker.leader.due._OUTAGE_SAMPLE", 1)
    names = "bcdefghijklm"
    site.pages = {"/": html("Home", *names)} | {f"/{it}": html(it) for it in names}
    dated = (f"<url><loc>{site / it}</loc><lastmod>2020-01-01</lastmod></url>" for it in names[1:])
    site.pages["/sitemap.xml"] = f"<urlset>{''.join(dated)}</urlset>"
    config = config_for(site, recrawl={"strategy": "adaptive"}, index_strategy="replace")
    crawl(config)
    site.pages["/"] = html("Home", *names[1:])
    report = crawl(config).report
    not_due = next(path for path, row in report.items() if row.get("reason") == "not due")
    inspect = inspector(config)
    assert inspect(not_due)["rule"] == 'recrawl.strategy: "adaptive"'
    assert [inspect("/b")[it] for it in ("outcome", "rule")] == [
        "removed",
        'index_strategy: "replace"',
    ]
    with closing(open_index(load_config(config).config, state_dir)) as index:
        index.delete([inspect("/c")["documents"][0]["uid"]])
    assert "something else deleted it" in inspect("/c")["reason"]


def test_the_owner_that_has_the_page_answers_at_its_public_address(site, other_site, capsys):
    site.pages = {"/": html("Home", "/a"), "/a": html("A")}
    other_site.pages = {"/": html("Other", "/b"), "/b": html("B")}
    rewrite = {"from": site.url, "to": "https://docs.example"}
    crawl(config_for(site, index_uid="both", url_rewrite=rewrite, features={"block_split": {}}))
    crawl(config_for(other_site, index_uid="both"))
    for text in ("docs.example/a", site / "/a", "/a"):
        answer = ask("inspect", text, "--index-uid", "both")
        assert (answer["url"], answer["indexed"]) == ("https://docs.example/a", True)
        assert answer["linked_from"] == ["https://docs.example/"]
    assert ask("inspect", "/b", "--index-uid", "both")["url"] == other_site / "/b"

    for text, index, code in (("  ", "both", 3), ("mailto:a@b.example", "both", 3), ("/", "no", 1)):
        assert main(["inspect", text, "--index-uid", index]) == code
    assert "is not an http(s) URL" in capsys.readouterr().err


def test_a_fetch_shows_what_the_config_keeps_and_drops(site, other_site, inspector, capsys):
    config = config_for(site, "/d/", **awkward_site(site), auth={"bearer": "secret"})
    config["content"] = {"exclude_selectors": [".ad"]}
    crawl(config)
    inspect = inspector(config)
    site.pages["/d/a"] = (
        "<title>A</title><nav><ul><li><a href=/>Install</a><li><a href=/>Blog</a></ul></nav>"
        f"<main><h1>Install</h1><p>{prose('A')} <span class=ad>Buy now</span></p></main>"
        "<aside><a href=#top>Install</a></aside><script>x</script>"
        "<footer>All \x1b[2Jrights reserved</footer>"
    )
    live = inspect("/d/a", "--fetch")["live"]
    assert (live["would_index"], live["markdown"]) == (True, f"# Install\n\n{prose('A')}")
    assert live["dropped"] == ["Install\nBlog", "Buy now\nInstall\nAll \x1b[2Jrights reserved"]
    assert "+# Install" in live["diff"]
    assert site.hits[-1].headers["Authorization"] == "Bearer secret"

    assert inspect("/d/robots", "--fetch")["live"]["rule"] == "robots.txt, line 5: Disallow: /d/rob"
    for path in ("/d/private/a", "/d/noindex-header", "/d/print", "/d/gone", "/d/picture"):
        answer = inspect(path, "--fetch")
        assert (answer["live"]["would_index"], answer["live"]["reason"]) == (
            False,
            answer["reason"],
        )

    other_site.pages["/"] = html("Elsewhere")
    site.pages["/d/a"] = redirect(other_site / "/")
    assert inspect("/d/a", "--fetch")["live"]["reason"] == f"redirects to {other_site / '/'}"
    assert not any("Authorization" in hit.headers for hit in other_site.hits)

    site.pages["/d/a"] = html("\x1b[2J", text="\x1b[2J text")
    capsys.readouterr()
    assert (
        main(["inspect", "/d/a", "--index-uid", load_config(config).config.index, "--fetch"]) == 0
    )
    shown = capsys.readouterr().out
    assert "without the config's auth" in shown and "Kept" in shown and "\x1b" not in shown


def test_a_fetch_uses_the_learnt_template(site, inspector):
    site.pages = blog(12) | {"/3": themed(3, "<p>Gone fishing.</p>")}
    config = config_for(site)
    crawl(config)
    live = inspector(config)("/3", "--fetch")["live"]
    assert live["diff"] == "" and BANNER in live["dropped"][0]
    alone = config | {"content": {"learn_template": False}}
    assert inspector(alone)("/3", "--fetch")["live"]["diff"]
