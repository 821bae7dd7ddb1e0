"""The tools. Their docstrings and parameters are what the agent reads."""

import time
from collections.abc import Callable
from itertools import islice
from typing import Annotated, TypeVar

import anyio
from mcp.server.mcpserver import Context
from pydantic import Field

from scrapix_scrapy.client import Client, Json
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.mcp import text
from scrapix_scrapy.mcp.permissions import Writable

T = TypeVar("T")

Url = Annotated[str, Field(description="An http or https URL")]
IndexUid = Annotated[str, Field(description="An index, as crawl or list_indexes names it")]
JobId = Annotated[str, Field(pattern=r"^[\w-]{1,100}$", description="As crawl gives it")]
Offset = Annotated[int, Field(ge=0, description="Where to continue, as the last answer says")]
RenderJs = Annotated[bool, Field(description="Render in a browser first, which is slower")]
Globs = Annotated[
    tuple[str, ...], Field(description="Globs on the path, such as /docs/**", max_length=100)
]
Wait = Annotated[int, Field(ge=0, le=3600, description="Answer after this long at the latest")]

# Many clients time a call out after a minute.
_DEFAULT_WAIT_SECONDS = 40
_POLL_SECONDS = 0.5
_MAX_CACHED_TEXTS = 8
_FAILURES_SHOWN = 10


class Tools:
    def __init__(self, connect: Callable[[], Client], writable: Writable) -> None:
        self._connect, self._writable = connect, writable
        self._texts: dict[object, str] = {}

    async def list_indexes(self, offset: Offset = 0) -> str:
        """List the indexes that recent crawls wrote, each with its start URLs and latest job."""
        return text.piece(text.indexes(await self._call_api(lambda api: api.jobs(200))), offset)

    async def search(
        self,
        query: Annotated[str, Field(description="Keywords, a question or the name of an API")],
        index_uid: IndexUid,
        limit: Annotated[int, Field(ge=1, le=50)] = 8,
        offset: Offset = 0,
        filter: Annotated[
            str, Field(description="Such as: language = en AND urls_tags = '/docs/v2'")
        ] = "",
        facets: Annotated[
            tuple[str, ...], Field(description="Fields whose values to count", max_length=5)
        ] = (),
        hybrid: Annotated[bool, Field(description="By meaning too, if it has vectors")] = False,
    ) -> str:
        """Search a crawled site. Gives each page's best section; read_page gives more of it."""
        options = {"index_uid": index_uid, "limit": limit, "offset": offset, "snippets": True}
        options |= {"filter": filter or None, "facets": facets, "hybrid": hybrid, "fields": []}
        return text.hits(await self._call_api(lambda api: api.search(query, **options)))

    async def read_page(self, url: Url, index_uid: IndexUid, offset: Offset = 0) -> str:
        """Read a crawled page from its index, with no fetch. A long one comes in pieces.

        A URL with a #anchor gives only that section.
        """
        anchor = url.partition("#")[2] or None

        def read(api: Client) -> str:
            return text.page(api.page(url, index_uid, anchor=anchor))

        return await self._piece(("page", url, index_uid), offset, read)

    async def scrape(
        self,
        url: Url,
        selector: Annotated[str, Field(description="CSS for the part to keep")] = "",
        whole_page: Annotated[bool, Field(description="Keep the navigation too")] = False,
        links: Annotated[bool, Field(description="List the page's links at the end")] = False,
        render_js: RenderJs = False,
        offset: Offset = 0,
    ) -> str:
        """Fetch a page, PDF or office file now, as markdown. A long one comes in pieces."""
        options = {
            "formats": ["markdown", "metadata"],
            "include_selectors": [selector] if selector else [],
            "only_main_content": not whole_page,
            "include_links": links,
            "render_js": render_js,
        }

        def fetch(api: Client) -> str:
            found = api.scrape(url, **options)
            if not found["success"]:
                raise ScrapixError(f"{found['url']} answered HTTP {found['status_code']}")
            return text.page(found)

        return await self._piece(("scrape", url, repr(options)), offset, fetch)

    async def map(
        self,
        url: Url,
        search: Annotated[str, Field(description="Keep URLs or titles that hold this")] = "",
        limit: Annotated[int, Field(ge=1, le=10_000)] = 200,
        depth: Annotated[int, Field(ge=0, le=5, description="Links to follow in a row")] = 0,
        titles: Annotated[bool, Field(description="Fetch each page for its title")] = False,
        offset: Offset = 0,
    ) -> str:
        """List a site's URLs, from its sitemap and the links of `url`. Nothing is indexed."""
        options = {
            "search": search or None,
            "limit": limit,
            "depth": depth,
            "get_title": titles,
            "get_description": False,
            "timeout_ms": 1000 * _DEFAULT_WAIT_SECONDS,
        }
        return await self._piece(
            ("map", url, repr(options)), offset, lambda api: text.site_map(api.map(url, **options))
        )

    async def crawl(
        self,
        context: Context,
        url: Url,
        index_uid: Annotated[str, Field(description="By default, made from the URL")] = "",
        max_pages: Annotated[int, Field(ge=1)] = 200,
        max_depth: Annotated[
            int | None, Field(ge=0, description="Links to follow in a row")
        ] = None,
        include: Globs = (),
        exclude: Globs = (),
        render_js: RenderJs = False,
        resume: Annotated[bool, Field(description="Continue a job that reached max_pages")] = False,
        wait_seconds: Wait = _DEFAULT_WAIT_SECONDS,
    ) -> str:
        """Crawl a site into an index, for search and read_page, or bring that index up to date.

        Without `include`, it keeps to the directory of `url`. It continues past `wait_seconds`.
        """
        config: Json = {
            "start_urls": [url],
            "index_uid": index_uid or None,
            "max_pages": max_pages,
            "max_depth": max_depth,
            "url_patterns": {"include": include, "exclude": exclude},
            "crawler_type": "browser" if render_js else None,
            "features": {"markdown": {}},
        }
        named = {key: config[key] for key in ("start_urls", "index_uid")}
        self._writable.require(load_config({}, named, Environment()).config.index)
        created = await self._call_api(lambda api: api.crawl(config, resume=resume))
        return await self.crawl_status(context, created["job_id"], wait_seconds)

    async def crawl_status(
        self, context: Context, job_id: JobId, wait_seconds: Wait = _DEFAULT_WAIT_SECONDS
    ) -> str:
        """Wait for a crawl to end, and tell how far it is and which pages failed."""
        deadline, reported = time.monotonic() + wait_seconds, -1
        while True:
            status = await self._call_api(lambda api: api.status(job_id))
            if status["status"] not in ("pending", "running") or time.monotonic() >= deadline:
                break
            if status["pages_crawled"] > reported:
                reported = status["pages_crawled"]
                await context.report_progress(reported, message=f"{reported} pages crawled")
            await anyio.sleep(_POLL_SECONDS)
        failures: list[Json] = []
        if status["errors"]:
            failures = await self._call_api(
                lambda api: list(islice(api.report(job_id, ["failed"]), _FAILURES_SHOWN))
            )
        if status["status"] == "failed":
            raise ScrapixError(text.job(status, failures))
        return text.job(status, failures)

    async def cancel_crawl(self, job_id: JobId) -> str:
        """End a crawl. What it has indexed stays."""
        self._writable.require((await self._call_api(lambda api: api.status(job_id)))["index_uid"])
        return text.job(await self._call_api(lambda api: api.cancel(job_id)))

    async def _piece(self, key: object, offset: int, make: Callable[[Client], str]) -> str:
        """Later pieces are cut from the cached text of the first, so that they fit together."""
        whole = (offset and self._texts.get(key)) or await self._call_api(make)
        self._texts.pop(key, None)
        if len(whole) > text.PIECE_CHARACTERS:
            self._texts[key] = whole
        if len(self._texts) > _MAX_CACHED_TEXTS:
            del self._texts[next(iter(self._texts))]
        return text.piece(whole, offset)

    async def _call_api(self, call: Callable[[Client], T]) -> T:
        def run() -> T:
            with self._connect() as api:
                return call(api)

        return await anyio.to_thread.run_sync(run, abandon_on_cancel=True)
