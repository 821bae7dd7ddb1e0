"""What a crawl makes of pages that need a browser."""

import base64
import gzip
import json
import sys

import pytest

import scrapix_scrapy
from tests.support.apps import SHELL, app, browser_processes, data, running, script, showing
from tests.support.running import Crawled, config_for, crawl, indexed, path_of, run, save, scrapix
from tests.support.site import Reply, html, prose, redirect


def rendering(site, path="/", kind="browser", *, browser=None, **keys):
    browser = {"settle_ms": 150} | (browser or {})
    return config_for(site, path, crawler_type=kind, browser=browser, **keys)


def texts(documents):
    return {path_of(document["url"]): document["content"] for document in documents}


def test_auto_gets_the_same_text_as_browser_and_renders_only_what_needs_it(site):
    framed = f"<nav>{prose('menu')}</nav>" + running(showing(repr(prose("framed"))))
    site.pages = app({"/app": data("App", "/deep"), "/deep": data("Deep")}) | {
        "/": html("Home", "/app", "/framed", "/notes.txt", head="<script>let visits = 1</script>"),
        "/framed": framed,
        "/notes.txt": Reply("<script>plain</script>", content_type="text/plain"),
    }
    auto = crawl(rendering(site, kind="auto", index_uid="auto"))
    assert [site.asked.count(path) for path in ("/", "/app", "/data/app")] == [1, 1, 1]
    every = crawl(rendering(site, index_uid="every"))

    assert texts(auto.documents) == texts(every.documents)
    assert auto.paths == {"/", "/app", "/deep", "/framed", "/notes.txt"}
    assert texts(auto.documents)["/deep"] == f"Deep {prose('Deep')}"
    assert (auto.status["pages_rendered"], every.status["pages_rendered"]) == (3, 4)
    assert browser_processes() == []


def test_a_recrawl_sees_new_data_in_an_unchanged_shell_and_the_archive_replays_it(
    site, tmp_path, state_dir
):
    site.pages = app({"/": data("Home", "/same"), "/same": data("Same")})
    config = rendering(site, kind="auto")
    crawl(config)
    assert site.asked.count("/app.js") == 1
    # Text that is unlike the old is held back, and taken from the archive at its recheck.
    site.pages["/data/"] = data("Home", "/same", text="Café " + prose("news"))
    again = crawl(config)
    assert again.counts == {"changed": 1, "unchanged": 1}
    assert again.status["pages_rendered"] == 2
    archived = b"".join(gzip.decompress(f.read_bytes()) for f in state_dir.rglob("*.warc.gz"))
    assert SHELL.encode() in archived

    site.hits.clear()
    file = save(tmp_path, config | {"content": {"exclude_selectors": ["h1"]}})
    done = scrapix("reextract", "-f", file, env={"CHROME_PATH": "/no/browser"})
    assert done.returncode == 0, done.stderr
    assert texts(indexed(config)) == {"/": "Café " + prose("news"), "/same": prose("Same")}
    assert site.hits == []


def test_hash_routes_are_pages_of_their_own_only_when_asked(site):
    routes = {
        "/app": data("Home"),
        "/one": data("One", "#!/three"),
        "/two": data("Two", "#/one#top"),
    }
    listed = "".join(f"<url><loc>{site / path}</loc></url>" for path in ("/app#/one", "/app#/two"))
    site.pages = app(routes | {"/three": data("Three")}) | {
        "/app": SHELL.replace("<head>", '<head><link rel="canonical" href="/app">'),
        "/sitemap.xml": Reply(f"<urlset>{listed}</urlset>", content_type="application/xml"),
    }
    crawled = crawl(rendering(site, "/app", browser={"hash_routes": True}))
    assert {path_of(each["url"]): each["title"] for each in crawled.documents} == {
        "/app": "Home",
        "/app#/one": "One",
        "/app#/two": "Two",
        "/app#!/three": "Three",
    }
    assert crawl(rendering(site, "/app", index_uid="without")).paths == {"/app"}


def test_redirects_by_script_go_through_scope_and_robots(site, other_site):
    site.pages = {
        "/robots.txt": Reply("User-agent: *\nDisallow: /private", content_type="text/plain"),
        "/": html("Home", "/moved", "/away", "/sneaky", "/routed", "/starved"),
        "/moved": running("location.replace('/new')"),
        "/away": running(f"location.href = '{other_site.url}/'"),
        "/sneaky": running("setTimeout(() => location.href = '/private/page', 50)"),
        "/routed": running("history.replaceState(null, '', '/new');" + showing("'Routed'")),
        "/starved": running("fetch('/private/data')"),
        "/new": html("New"),
    }
    crawled = crawl(rendering(site, kind="auto"))

    assert crawled.paths == {"/", "/new"}
    reasons = {path: row.get("reason") for path, row in crawled.report.items()}
    assert reasons["/moved"] == reasons["/routed"] == f"redirects to {site / '/new'}"
    assert "off the site" in reasons["/away"]
    assert (
        reasons["/starved"] == f"the page needs {site / '/private/data'}: forbidden by robots.txt"
    )
    assert other_site.hits == []
    assert not [path for path in site.asked if path.startswith("/private")]


def test_credentials_reach_only_the_site_and_nothing_goes_round_the_crawler(site, other_site):
    other_site.pages = {
        "/lib.js": script(f"window.words = {prose('lib')!r}"),
        "/closed": Reply("unshared"),
    }
    site.pages = {
        "/": Reply(
            '<script src="/hop.js"></script><img src="/a.png"><video src="/a.mp4"></video>'
            f'<iframe src="{other_site.url}/frame"></iframe>'
            + running(
                f"""document.cookie = "own=1";
                new WebSocket("{other_site.url.replace("http", "ws")}/socket");
                window.open("{other_site.url}/popup");
                fetch("/api", {{method: "POST", body: "question"}})
                    .then(() => fetch("{other_site.url}/closed"))
                    .then(reply => reply.text(), () => "kept out")
                    .then(text => {{ {showing("words + ' ' + text")} }});"""
            ),
            headers={"Set-Cookie": "visit=2"},
        ),
        "/hop.js": redirect(other_site / "/lib.js", 302),
        "/api": Reply("{}"),
    }
    secrets = {"headers": {"X-Key": "k"}, "auth": {"bearer": "b", "cookies": {"session": "s"}}}
    crawled = crawl(rendering(site, user_agents=["Tester/1"], **secrets))

    assert texts(crawled.documents) == {"/": prose("lib") + " kept out"}
    assert site.asked == ["/", "/hop.js", "/api"]
    assert other_site.asked == ["/lib.js", "/closed"]
    api = site.page_hits[-1]
    assert (api.method, api.body) == ("POST", b"question")
    assert sorted(api.headers["Cookie"].split("; ")) == ["own=1", "session=s", "visit=2"]
    for hit in site.page_hits:
        assert (hit.headers["X-Key"], hit.headers["Authorization"]) == ("k", "Bearer b")
        assert hit.headers["User-Agent"] == "Tester/1"
    for hit in other_site.hits:
        assert (hit.headers["X-Key"], hit.headers["Authorization"]) == (None, None)
        assert "session" not in hit.headers.get("Cookie", "")


def test_scrapy_crawl_waits_for_a_selector_and_reads_shadow_trees(site, tmp_path):
    source = f"""{showing(repr(prose("early")))}
        setTimeout(() => {{
            document.querySelector("main").innerHTML = "<x-card id=late><b>slotted</b></x-card>";
            late.attachShadow({{mode: "open"}}).innerHTML = "<p>Shadow <slot></slot> café</p>";
        }}, 700)"""
    page = running(source).encode("cp1252")
    site.pages = {"/": Reply(page, content_type="text/html; charset=windows-1252")}
    config = rendering(site, browser={"wait_for": "#late", "settle_ms": 0})
    done = run("scrapy", "crawl", "site", "-a", f"config={save(tmp_path, config)}")
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert texts(indexed(config)) == {"/": "Shadow slotted café"}


def test_scrape_renders_and_takes_a_screenshot(site):
    site.pages = app({"/page": data("Page")}) | {"/": running("location.href = '/page'")}
    done = scrapix("scrape", site.url, "--js", "--format", "markdown,screenshot")
    result = json.loads(done.stdout)
    assert result["url"] == site / "/page"
    assert result["markdown"].startswith("# Page")
    assert base64.b64decode(result["screenshot"]).startswith(b"\x89PNG")


def test_a_plain_crawl_of_shells_says_to_try_auto(site, tmp_path):
    site.pages = {"/": html("Home")}
    config = config_for(site)
    crawl(config)
    site.pages = app({"/": data("Home")})
    assert '"crawler_type": "auto"' in Crawled(config).error
    file = save(tmp_path, config | {"index_uid": "new"})
    crawl(file)
    assert '"crawler_type": "auto"' in (done := scrapix("crawl", "-f", file)).stderr + done.stdout


def test_auto_loads_no_browser_code_for_a_site_that_needs_none(site):
    site.pages = {"/": html("Home")}
    code = (
        "import sys, scrapix_scrapy as s; s.crawl(sys.argv[1]); print('playwright' in sys.modules)"
    )
    done = run("python", "-c", code, json.dumps(rendering(site, kind="auto")))
    assert done.stdout == "False\n", done.stderr


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CHROME_PATH": "/no/browser"}, "CHROME_PATH: /no/browser is not a program"),
        ({"PATH": "", "PLAYWRIGHT_BROWSERS_PATH": "/nowhere"}, "playwright install chromium"),
    ],
)
def test_a_missing_browser_is_an_error_before_any_request(site, monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(scrapix_scrapy.ConfigError, match=message):
        scrapix_scrapy.crawl(rendering(site, kind="auto"))
    assert site.hits == []


def test_a_missing_extra_names_the_install_command(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "scrapy_playwright", None)
    with pytest.raises(scrapix_scrapy.ConfigError, match=r'pip install "\.\[browser\]"'):
        scrapix_scrapy.crawl(rendering(site))
