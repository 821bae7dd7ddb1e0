"""The sites that a pinned release crawled, and the configs that it used.

The fixtures hold these URLs and the hashes of these pages, so add pages but never edit one.
"""

import tempfile
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer

from filelock import FileLock

from tests.support.site import Reply, Site, _Handler, prose, redirect

HOST, PORT = "127.83.41.7", 18431
URL = f"http://{HOST}:{PORT}"

# The pages that had no answer yet when each job was killed.
WIKI_UNANSWERED = [f"/wiki/new{number}" for number in range(12)]
SHOP_UNANSWERED = [f"/shop/item{number}" for number in range(2, 14)]
BLOG_UNANSWERED = [f"/blog/post{number}" for number in range(12)]

DOCSEARCH = {"start_urls": [f"{URL}/api/"], "index_uid": "api", "features": {"docsearch": {}}}
DOCSEARCH_PAGES = {"/api/": "<h1>Types</h1><p>Gives Promise&lt;Widget&gt;, not &amp;lt;b&amp;gt;."}
MANUAL = {
    "start_urls": [f"{URL}/manual/"],
    "index_uid": "docs",
    "source": "manual",
    "sitemap": {"urls": [f"{URL}/manual/sitemap.xml"]},
    "features": {"markdown": {}, "metadata": {}, "block_split": {}},
}
WIKI = {
    "start_urls": [f"{URL}/wiki/"],
    "index_uid": "docs",
    "sitemap": {"enabled": False},
    "features": {"markdown": {}, "chunks": {"max_chars": 500}},
    "concurrency": {"max_concurrent_requests": 2},
    "webhooks": [
        {"url": f"{URL}/hook", "events": ["crawl_started", "page_indexed", "crawl_completed"]}
    ],
}
NEWS = {"start_urls": [f"{URL}/news/"], "index_uid": "news", "sitemap": {"enabled": False}}
BLOG = {
    "start_urls": [f"{URL}/blog/"],
    "index_uid": "blog",
    "sitemap": {"enabled": False},
    "headers": {"X-Reader": "blog"},
    "concurrency": {"max_concurrent_requests": 2},
}


def page(title, *links, sections=0, head="", text=None):
    anchors = "".join(f'<a href="{link}">link</a> ' for link in links)
    parts = "".join(
        f'<h2 id="part{number}">Part {number}</h2><p>{prose(f"{title} {number}", 50)}</p>'
        for number in range(sections)
    )
    return (
        f"<!doctype html><html><head><title>{title}</title>{head}</head><body><nav>{anchors}</nav>"
        f"<main><h1>{title}</h1><p>{text or prose(title, 50)}</p>{parts}</main></body></html>"
    )


def earlier_pages():
    """As the first jobs saw them."""
    linked = ["install", "usage", "usage-copy", "print", "old", "broken", "retired", "secret"]
    canonical = f'<link rel="canonical" href="{URL}/manual/install">'
    sitemap = (
        '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
        f"<url><loc>{URL}/manual/unlinked</loc></url></urlset>"
    )
    return {
        "/robots.txt": Reply("User-agent: *\nDisallow: /manual/secret", content_type="text/plain"),
        "/hook": Reply(),
        "/manual/": page("Manual", *linked),
        "/manual/sitemap.xml": Reply(sitemap, content_type="application/xml"),
        "/manual/install": page("Install", sections=3),
        "/manual/usage": page("Usage", sections=2),
        "/manual/usage-copy": Reply(page("Usage", sections=2), wait=0.3),
        "/manual/print": page("Install, for print", head=canonical),
        "/manual/old": redirect("/manual/moved"),
        "/manual/moved": page("Café crème"),
        "/manual/broken": Reply("no entry", 403),
        "/manual/retired": page("Retired", sections=1),
        "/manual/unlinked": page("Unlinked"),
        "/wiki/": page("Wiki", "same", "shortened", "rewritten", "deleted", "recent"),
        "/wiki/same": page("Same"),
        "/wiki/shortened": page("Shortened", sections=8),
        "/wiki/rewritten": page("Rewritten"),
        "/wiki/deleted": page("Deleted"),
        "/wiki/recent": page("Recent"),
        "/news/": page("News", "today"),
        "/news/today": page("Today"),
    }


def pages():
    """As the last jobs saw them."""
    unanswered = WIKI_UNANSWERED + SHOP_UNANSWERED + BLOG_UNANSWERED
    return (
        earlier_pages()
        | {path: page(path.rpartition("/")[2].title()) for path in unanswered}
        | {
            "/manual/install": page("Install", sections=4),
            "/manual/retired": Reply("gone", 410),
            "/wiki/shortened": page("Shortened", sections=7),
            # Unrelated text under a known URL is held back until the end of the job.
            "/wiki/rewritten": page("Rewritten", text=prose("other words", 50)),
            "/wiki/deleted": Reply("not found", 404),
            "/wiki/recent": page("Recent", *WIKI_UNANSWERED),
            "/shop/": page("Shop", "item0", "item1", "aisle"),
            "/shop/item0": page("Item0"),
            "/shop/item1": page("Item1"),
            "/shop/aisle": page("Aisle", *SHOP_UNANSWERED),
            "/blog/": page("Blog", *BLOG_UNANSWERED),
        }
    )


class _FixedServer(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        # HTTPServer would look the host's name up.
        TCPServer.server_bind(self)


class _FixedSite(Site):
    def __init__(self, pages):
        self.pages, self.fallback = pages, Reply("not found", 404)
        self.etags, self.hits, self.url = True, [], URL
        self._server = _FixedServer((HOST, PORT), _Handler)
        self._server.site = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()


@contextmanager
def served(pages):
    """The site at its one address, which processes take in turn."""
    lock = FileLock(Path(tempfile.gettempdir()) / f"scrapix-tests-{HOST}-{PORT}.lock")
    with lock, _FixedSite(pages) as site:
        yield site
