"""The base class of our spiders, and of per-site ones."""

from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import ConfigSource
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.spiders.describing import describe_subclass
from scrapix_scrapy.urls.scope import Scope
from scrapix_scrapy.worker.attachment import attach_job, worker_of
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.page.callbacks import marked_methods
from scrapix_scrapy.worker.spec import ItemConsumer, JobSpec

F = TypeVar("F", bound=Callable[..., Any])


def page(*globs: str, follow: bool = True) -> Callable[[F], F]:
    """Mark a spider's method as the one for pages whose URL matches a glob. The first match wins.

    With `follow=False`, only the requests that the method gives are made, and not the page's links.
    """
    if not globs or not all(isinstance(glob, str) for glob in globs):
        raise TypeError('@page needs URL globs, as in @page("/products/*")')

    def mark(method: F) -> F:
        method.scrapix_page = list(globs), follow  # type: ignore[attr-defined]
        return method

    return mark


class ScrapixSpider(Spider):
    """Subclass it, set `config`, and add a method with `@page` for each kind of page.

    A method gives documents and further requests. Other pages go to `parse` if there is one, and
    are otherwise indexed as `site` does.
    """

    config: ConfigSource | CrawlConfig | None = None
    """A dict, a path or JSON text. `-a config=` replaces it."""
    markdown_converter: ClassVar[type | None] = None
    """A subclass of MarkdownConverter, to use in place of the config's converter."""
    reextract: bool | str = False
    """Read the archive, and not the site."""

    _reads_archive_of: str | None = None
    _consumer = ItemConsumer()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        # As an attribute, `user_agent` would be Scrapy's deprecated one.
        attributes = {name: value for name, value in kwargs.items() if name != "user_agent"}
        crawler.spider = spider = super().from_crawler(crawler, *args, **attributes)
        positional = {str(at): value for at, value in enumerate(args)}
        attachment = attach_job(crawler, partial(spider._describe_job, positional | kwargs))
        if attachment.spec and not (attachment.worker or attachment.spec.has_parse):
            spider.parse = partial(spider._parse_without_a_job, attachment.spec)
        return spider

    def _describe_job(self, arguments: Mapping[str, Any], environment: Environment) -> JobSpec:
        return describe_subclass(self, arguments, environment)

    async def start(self) -> AsyncIterator[Any]:
        """The config's start URLs, or the spider's. Override it for requests of your own."""
        if (worker := worker_of(self.crawler)) is None or worker.context.only:
            return
        spec, own = worker.context.spec, worker.context.spec.kind != "generic"
        inherited = super().start
        # As in `class Shop(ScrapixSpider, SitemapSpider)`.
        if own and (inherited.__func__ is not Spider.start or (spec.has_parse and self.start_urls)):  # type: ignore[attr-defined]
            async for output in inherited():
                yield output
            return
        listed = self.start_urls if own and isinstance(self.start_urls, list | tuple) else ()
        for url in dict.fromkeys([*worker.context.start_urls, *listed]):
            yield Request(url, meta={"verbatim_url": True})

    def _parse_without_a_job(self, spec: JobSpec, response: Response, **kwargs: Any) -> Any:
        """For `scrapy parse`: the page's `@page` method, or else its generic documents."""
        matches = Scope(spec.scope_rules()).matches
        for globs, method in marked_methods(self):
            if matches(globs, response.url):
                return method.call(response, **kwargs)
        parser, content_type = (
            Parser(spec.config, self.markdown_converter),
            media.header(response, "Content-Type"),
        )
        parsed, _ = parser.read(
            response.body, content_type, media.media_type(response), response.url
        )
        return parsed.documents
