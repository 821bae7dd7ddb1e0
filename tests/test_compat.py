"""A failure here means that a library changed a private name: update scrapix_scrapy/_compat.py."""

import inspect
import socket
import subprocess
import sys
from types import SimpleNamespace

import markdownify
import pytest
import urllib3
from scrapy.commands import crawl
from scrapy.downloadermiddlewares import cookies
from twisted.internet.interfaces import IHostnameResolver
from twisted.internet.testing import MemoryReactor

from scrapix_scrapy import _compat
from scrapix_scrapy.commands.crawl import Command


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_importing_compat_imports_no_library():
    loaded = python("import sys, scrapix_scrapy._compat; print(*sys.modules)")
    assert not {"scrapy", "twisted", "tldextract", "datasketch", "urllib3"} & set(loaded)


def test_scrapy_checks_cookie_domains_with_split_domain(monkeypatch):
    _compat.use_bundled_public_suffixes()
    assert cookies._split_domain.suffix_list_urls == ()
    asked = []
    monkeypatch.setattr(
        cookies, "_split_domain", lambda domain: asked.append(domain) or SimpleNamespace(domain="")
    )
    cookies._is_public_domain("co.uk")
    assert asked == ["co.uk"], "Scrapy no longer calls cookies._split_domain"


def test_scrapys_crawl_command_calls_create_crawler(monkeypatch):
    crawler = SimpleNamespace(stats=SimpleNamespace(get_value=lambda *_: 3))
    monkeypatch.setattr(crawl.Command, "_create_crawler", lambda *_: crawler)
    command = Command()
    command.crawler_process = SimpleNamespace(
        crawl=lambda _: None, start=lambda: None, bootstrap_failed=False
    )
    command.run(["site"], SimpleNamespace(spargs={}))
    assert command.exitcode == 3


def test_twisteds_resolver_calls_our_getaddrinfo():
    class InlineReactor(MemoryReactor):
        def getThreadPool(self):
            return self

        def callInThreadWithCallback(self, on_result, function, *args, **kwargs):
            on_result(True, function(*args, **kwargs))

        def callFromThread(self, function, *args):
            function(*args)

    found = []
    receiver = SimpleNamespace(
        resolutionBegan=lambda _: None,
        addressResolved=found.append,
        resolutionComplete=lambda: None,
    )
    answer = (socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.2", 80))
    resolver = _compat.twisted_name_resolver(InlineReactor(), lambda *_, **__: [answer])
    assert IHostnameResolver.providedBy(resolver)
    resolver.resolveHostName(receiver, "localhost", 80)
    assert [address.host for address in found] == ["127.0.0.2"]


@pytest.mark.parametrize("pool", [urllib3.HTTPConnectionPool, urllib3.HTTPSConnectionPool])
def test_urllib3_gets_its_socket_from_new_conn(pool):
    def connect(connection):
        raise LookupError(f"asked for {connection.host}")

    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        guarded = _compat.urllib3_pool_with_connect(pool, connect)(*ours.getsockname())
        with pytest.raises(LookupError, match=r"asked for 127\.0\.0\.1"):
            guarded.request("GET", "/", retries=False)


@pytest.mark.parametrize("name", ["_launch", "_maybe_launch_browser"])
def test_scrapy_playwright_has_its_launch_methods(name):
    handler = pytest.importorskip("scrapy_playwright.handler").ScrapyPlaywrightDownloadHandler
    method = getattr(handler, name, None)
    assert inspect.iscoroutinefunction(method), f"scrapy-playwright has no coroutine {name}"
    assert list(inspect.signature(method).parameters) == ["self"]


def test_datasketch_minhash_works_without_the_packages_init():
    script = """
import sys
from scrapix_scrapy._compat import skip_datasketch_init
{}
from scrapix_scrapy.content.fingerprints import MinHash
print(MinHash.of("one two three four").signature.hex(), "scipy" in sys.modules)
"""
    signature, _ = python(script.format(""))
    assert python(script.format("skip_datasketch_init()")) == [signature, "False"]


def test_markdownify_marks_code_and_headings_with_pseudo_tags():
    parents = {}

    class Recorder(markdownify.MarkdownConverter):
        def process_text(self, el, parent_tags=None):
            parents[str(el)] = parent_tags
            return super().process_text(el, parent_tags)

    Recorder().convert("<h1>heading</h1><code>code</code>")
    assert _compat.MARKDOWNIFY_INLINE in parents["heading"]
    assert _compat.MARKDOWNIFY_VERBATIM in parents["code"]


def test_the_engine_passes_every_download_through_one_method():
    from scrapy.core.engine import ExecutionEngine

    parameters = inspect.signature(ExecutionEngine._handle_downloader_output).parameters
    assert list(parameters) == ["self", "result", "request"]
    source = inspect.getsource(ExecutionEngine)
    assert "addBoth(self._handle_downloader_output, request)" in source
    assert "self._slot.nextcall.schedule()" in source
    assert "self._slot.closing is not None" in source


def test_a_spiders_default_callback_is_found():
    from scrapy.spiders import CrawlSpider, Spider

    class Parsing(Spider):
        def parse(self, response):
            return [response]

    kinds = (Spider, Parsing, CrawlSpider)
    assert [_compat.has_default_callback(kind("name")) for kind in kinds] == [False, True, True]
    assert _compat.default_callback(Parsing("name"))("response") == ["response"]


@pytest.mark.parametrize("name", ["crawl", "crawl_async"])
def test_a_crawl_call_holds_the_spiders_arguments(name):
    from scrapy.crawler import Crawler

    assert list(inspect.signature(getattr(Crawler, name)).parameters) == ["self", "args", "kwargs"]
