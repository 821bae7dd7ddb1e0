"""Every use of another library's private names. tests/test_compat.py checks that each still works.

Libraries are imported inside the functions, so importing this module costs nothing.
"""

import sys
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import Any

MARKDOWNIFY_VERBATIM = "_noformat"
"""The pseudo-tag that markdownify puts in `parent_tags` inside code, where it escapes nothing."""
MARKDOWNIFY_INLINE = "_inline"
"""The pseudo-tag that markdownify puts in `parent_tags` inside a heading or a table cell."""


@cache
def use_bundled_public_suffixes() -> None:
    """Stop Scrapy from downloading the Public Suffix List at the first cookie, past any proxy."""
    from scrapy.downloadermiddlewares import cookies
    from tldextract import TLDExtract

    cookies._split_domain = TLDExtract(
        cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True
    )


class KeepCrawlerMixin:
    """For a Scrapy command: keeps the crawler that it creates, as `crawler`."""

    def _create_crawler(self, spidercls: Any) -> Any:
        self.crawler = super()._create_crawler(spidercls)  # type: ignore[misc]
        return self.crawler


def intercept_downloads(engine: Any, handle: Callable[[Any, Any, Any], Awaitable[None]]) -> None:
    """Call `handle(download, request, scrape)`, in a task of its own, for each finished download.

    `scrape(download)` does what the engine would have done, and returns when the callback has
    ended and its items have left the pipelines. No signal or middleware tells that moment.
    """
    from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future

    original = engine._handle_downloader_output

    def intercepted(download: Any, request: Any) -> Any:
        async def scrape(result: Any) -> None:
            await maybe_deferred_to_future(original(result, request))

        return deferred_from_coro(handle(download, request, scrape))

    engine._handle_downloader_output = intercepted


def wake_engine(engine: Any) -> None:
    """Make the engine ask the scheduler now, and not at its next heartbeat."""
    engine._slot.nextcall.schedule()


def is_closing(engine: Any) -> bool:
    """For an engine that runs. No signal is sent until its pipelines have closed."""
    return engine._slot is None or engine._slot.closing is not None


def default_callback(spider: Any) -> Callable[..., Any]:
    """What Scrapy calls for a request with no callback: `parse`, or a CrawlSpider's rules."""
    callback: Callable[..., Any] = spider._parse
    return callback


def has_default_callback(spider: Any) -> bool:
    from scrapy import Spider

    kind = type(spider)
    return (
        "parse" in vars(spider)
        or kind.parse is not Spider.parse
        or kind._parse is not Spider._parse
    )


def spider_arguments(crawler: Any) -> dict[str, Any]:
    """For an add-on: the arguments of the `crawler.crawl()` that is loading it.

    Scrapy keeps them nowhere but in that call.
    """
    frame: Any = sys._getframe()
    while frame:
        is_crawl = frame.f_code.co_name in ("crawl", "crawl_async")
        if is_crawl and frame.f_locals.get("self") is crawler and "kwargs" in frame.f_locals:
            positional = {str(at): value for at, value in enumerate(frame.f_locals["args"])}
            return positional | dict(frame.f_locals["kwargs"])
        frame = frame.f_back
    raise RuntimeError("the add-on was not loaded by Crawler.crawl()")


def twisted_name_resolver(reactor: Any, getaddrinfo: Callable[..., list[Any]]) -> Any:
    """A resolver for `reactor.installNameResolver` that calls `getaddrinfo` in a thread."""
    from twisted.internet._resolver import GAIResolver

    return GAIResolver(reactor, getaddrinfo=getaddrinfo)


def urllib3_pool_with_connect(pool: Any, connect: Callable[[Any], Any]) -> type:
    """A subclass of a urllib3 pool, whose connections get their socket from `connect`."""
    connection = type("GuardedConnection", (pool.ConnectionCls,), {"_new_conn": connect})
    return type("GuardedPool", (pool,), {"ConnectionCls": connection})


async def start_playwright_driver(handler: Any) -> None:
    """Start the driver of a scrapy-playwright handler, which otherwise waits for the engine."""
    await handler._launch()


async def launch_playwright_browser(handler: Any) -> None:
    """Set `handler.browser`, which scrapy-playwright otherwise does at the first request."""
    await handler._maybe_launch_browser()


def skip_datasketch_init() -> None:
    """Let `datasketch.minhash` be imported without the package's `__init__`.

    That file imports SciPy, which takes a second, for classes that no parser uses.
    """
    if spec := find_spec("datasketch"):
        sys.modules["datasketch"] = module_from_spec(spec)
