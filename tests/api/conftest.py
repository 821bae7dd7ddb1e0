import json
import threading
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.api import FENCED_PATH, ApiServer
from tests.support.scrapyd import ScrapydServer, copy_project, deploy
from tests.support.servers import RedisServer, find_program
from tests.support.site import Reply, Site, html

NAMES = {
    "public.test": ["127.0.0.1"],
    "private.test": ["127.0.0.2"],
    "mapped.test": ["::ffff:127.0.0.2"],
    "mixed.test": ["127.0.0.2", "127.0.0.1"],
}
SECRET = "the-operators-secret"
VARIABLES = {"FENCE_NAMES": json.dumps(NAMES), "OPERATORS_SECRET": SECRET}


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api"), **VARIABLES) as server:
        yield server
        server.stop()


@contextmanager
def cluster(folder, meilisearch_server, variables):
    """Redis and a scrapyd node. It yields the variables of a server that works with them."""
    with RedisServer(folder / "redis") as redis:
        shared = variables | {
            "REDIS_URL": redis.url,
            "MEILISEARCH_URL": meilisearch_server.url,
            "MEILISEARCH_API_KEY": meilisearch_server.key,
            "MAX_RETRIES": "0",
            "PYTHONPATH": FENCED_PATH,
        }
        # Beside the node, the first server sees a worker's death without waiting out its lease.
        home = {"SCRAPIX_STATE_DIR": str(folder / "one" / "state")}
        with ScrapydServer(folder / "node", shared | home) as node:
            deploy(copy_project(folder / "project"), [node])
            yield shared | {"SCRAPYD_URLS": node.url}


@pytest.fixture(scope="session")
def clustered(tmp_path_factory, meilisearch_server):
    """A server on Redis, Meilisearch and a scrapyd node. `twin` is a second one beside it."""
    folder = tmp_path_factory.mktemp("cluster")
    with (
        cluster(folder, meilisearch_server, VARIABLES) as variables,
        ApiServer(folder / "one", **variables) as server,
        ApiServer(folder / "two", **variables) as twin,
    ):
        server.twin = twin
        yield server


@pytest.fixture(scope="module", params=["embedded", "clustered"])
def own_server(request, tmp_path_factory):
    """`with own_server(NAME=value)` is a server of each kind that no other module uses."""

    @contextmanager
    def start(**variables):
        folder = tmp_path_factory.mktemp(request.param)
        with ExitStack() as stack:
            if request.param == "clustered":
                index = request.getfixturevalue("meilisearch_server")
                variables = stack.enter_context(cluster(folder, index, variables))
            yield stack.enter_context(ApiServer(folder / "one", **variables))

    return start


@pytest.fixture(scope="session", params=["embedded", "clustered"])
def api(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def private_site():
    """On an address that the servers do not let callers reach."""
    with Site({"/": html("Private")}, host="127.0.0.2") as served:
        yield served


@pytest.fixture
def gate():
    """`gate.before(page)` is a page that answers only once the gate is set."""

    class Gate(threading.Event):
        def before(self, page):
            return lambda _: self.wait(60) and page

    gate = Gate()
    yield gate
    gate.set()


@pytest.fixture(scope="session")
def shop():
    pages = {
        "/": html("Home", "/kettle", "/toaster", "/gone", "/copy", "/logo.png"),
        "/kettle": html(
            "Kettle &lt;b&gt;",
            text="A kettle boils water. " * 20,
            head='<meta name="description" content="Boils">',
        ),
        "/toaster": html("Toaster", "/broken"),
        "/copy": html("Toaster", head='<link rel="canonical" href="/toaster">'),
        "/broken": Reply("no", 500),
    }
    with Site(pages) as served:
        yield served


@pytest.fixture(scope="session")
def crawled(api, shop):
    """The status of a finished crawl of the shop."""
    config = {"start_urls": [shop / "/"], "auth": {"bearer": "a-callers-token"}}
    return api.post("/crawl/sync", config)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    program = find_program("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[loopback_only])


@pytest.fixture
def tab(browser):
    """It notes what it asks for, and fails the test if a script or the policy complains."""
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        page, faults, logged = context.new_page(), [], []
        page.asked = []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.on("console", lambda said: said.type == "error" and logged.append(said.text))
        yield page
        assert not faults
        assert [text for text in logged if not text.startswith("Failed to load resource")] == []
