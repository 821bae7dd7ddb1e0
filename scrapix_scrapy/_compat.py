"""Every use of another library's private names. tests/test_compat.py checks that each still works.

Libraries are imported inside the functions, so importing this module costs nothing.
"""

import sys
from collections.abc import Callable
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
