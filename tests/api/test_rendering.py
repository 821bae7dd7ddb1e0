from base64 import b64decode

from tests.support.api import ApiServer
from tests.support.apps import SHELL
from tests.support.site import Reply, html, redirect

APP = """<!doctype html><title>App</title><main></main><script>
const text = url => fetch(url).then(reply => reply.text(), () => "refused");
Promise.all(["/data", "/inwards", "PRIVATE"].map(text)).then(texts => {
  document.querySelector("main").textContent = texts.join(" ");
});
</script>"""


def test_a_page_is_rendered_and_its_requests_are_guarded(embedded, site, private_site):
    site.pages = {
        "/": APP.replace("PRIVATE", private_site.url.replace("127.0.0.2", "private.test")),
        "/data": lambda hit: Reply(f"Hello {hit.headers['X-Name']}", content_type="text/plain"),
        "/inwards": redirect(private_site / "/"),
    }
    body = {"url": site / "/", "headers": {"X-Name": "you"}, "timeout_ms": 80_000}
    page = embedded.post("/scrape", body | {"formats": ["content", "screenshot"]})
    assert page["content"] == "Hello you refused refused"
    assert b64decode(page["screenshot"]).startswith(b"\x89PNG")
    assert not private_site.hits


def test_a_script_that_did_not_load_is_a_warning(api, site):
    site.pages = {"/": SHELL, "/app.js": Reply("", 503)}
    page = api.post("/scrape", {"url": site / "/", "render_js": True, "timeout_ms": 80_000})
    assert page["warning"] == f"the page did not get {site / '/app.js'} (HTTP 503)"


def test_a_server_with_no_browser_says_so(tmp_path, site):
    with ApiServer(tmp_path, CHROME_PATH="no-such-program") as api:
        for path in ("/scrape", "/map"):
            reply = api.request("POST", path, {"url": site / "/", "render_js": True})
            assert (reply.status_code, reply.json()["code"]) == (500, "render_js_unavailable")


def test_a_callers_proxy_is_used_by_its_name(embedded, site):
    """The site stands in for a forward proxy, which is asked for whole URLs."""
    site.pages["http://far.test/"] = html("Far away")
    proxy = site.url.replace("127.0.0.1", "public.test")
    config = {"start_urls": ["http://far.test/"], "proxy": {"urls": [proxy]}}
    status = embedded.post("/crawl/sync", config)
    assert (status["pages_indexed"], status["config"]["proxy"]) == (1, {"urls": ["***"]})
