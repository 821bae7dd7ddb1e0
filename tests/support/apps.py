"""Pages that only scripts fill, and the processes that render them."""

import json
from contextlib import suppress

import psutil

from tests.support.site import Reply, prose

SHELL = """<!doctype html><html><head><title>App</title><script src="/app.js" defer></script></head>
<body><noscript>You need to enable JavaScript to run this app.</noscript><div id="root"></div>
</body></html>"""

APP = """
const route = location.hash.replace(/^#!?/, "") || location.pathname;
fetch("/data" + route).then(reply => reply.json()).then(page => {
    document.title = page.title;
    const links = page.links.map(link => `<a href="${link}">link</a>`).join(" ");
    root.innerHTML = `<nav>${links}</nav><main><h1>${page.title}</h1><p>${page.text}</p></main>`;
}, () => { root.textContent = "Something went wrong"; });
"""


def script(source):
    return Reply(source, content_type="text/javascript")


def data(title, *links, text=None):
    page = {"title": title, "links": links, "text": text or prose(title)}
    return Reply(json.dumps(page), content_type="application/json")


def app(routes):
    """A site's pages: one shell at every path, and for each path the data that fills it."""
    filling = {f"/data{path}": reply for path, reply in routes.items()}
    return {"/app.js": script(APP), **dict.fromkeys(routes, SHELL), **filling}


def running(source):
    """A page that is empty but for what a script does."""
    return f"<!doctype html><title>Scripted</title><body><main></main><script>{source}</script>"


def showing(expression):
    return f"document.querySelector('main').textContent = {expression};"


def browser_processes(parent=None):
    """Every Chromium process and Playwright driver that descends from a process.

    It leaves out those of a child that is an API server, which keeps its browser between tests.
    """
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            if "serve" not in child.cmdline():
                found += filter(is_browser, [child, *child.children(recursive=True)])
    return found


def is_browser(process):
    with suppress(psutil.Error):
        return "chrom" in process.name() or "run-driver" in process.cmdline()
    return False


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
