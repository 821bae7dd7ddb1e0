"""What every habit has: the body of a spider, its site, and proof that it ran."""

from urllib.parse import urlsplit

import scrapy

from tests.support.site import html

HABITS = {}


def path_of(url):
    return urlsplit(url)._replace(scheme="", netloc="").geturl()


def linked(*paths):
    """A home page and the pages that it links to."""
    return {"/": html("Home", *paths)} | {path: html(path) for path in paths}


def chain(length):
    """Pages that each link to the next."""
    paths = ["/", *(f"/{number}" for number in range(1, length))]
    return {path: html(path, *paths[at + 1 : at + 2]) for at, path in enumerate(paths)}


class Habit:
    """The body of a spider. The runner derives a class from it and from `base` in each mode.

    It sets `site` and `other_site` (the URLs of two hosts), `closed_port` (a URL that refuses
    connections), `folder` (whose files are compared) and `start_urls`.
    """

    base = scrapy.Spider
    start_paths = ("/",)
    arguments = {}
    unset = ()
    """Settings that the runner leaves at their defaults."""
    is_ordered = False
    """Whether the order of the requests is compared."""
    stops_early = False
    """Scrapy stops after a varying number of pages, so only that and the reason are compared."""

    expected_items: int
    """How many items plain Scrapy scrapes."""
    evidence = ""
    """Text in plain Scrapy's result, as JSON, which shows that the habit had its effect."""

    def __init_subclass__(cls):
        if "expected_items" in vars(cls):
            assert cls.__name__ not in HABITS
            HABITS[cls.__name__] = cls

    @staticmethod
    def pages():
        """The pages of both hosts."""
        return linked("/a", "/b")

    def note(self, *values):
        """Add to what is compared."""
        self.notes.append(repr(values))

    def record(self, response, **fields):
        return {"url": response.url, "status": response.status, **fields}

    def leaf(self, response, **fields):
        yield self.record(response, **fields)

    def failed(self, failure):
        self.note("errback", failure.request.url, failure.type.__name__)


class FollowsLinks(Habit):
    """Follows every link, with `link_meta`, and records each page with its `shown_meta`."""

    link_meta = {}
    shown_meta = ()

    def parse(self, response):
        yield self.record(response, **{key: response.meta.get(key) for key in self.shown_meta})
        for link in response.css("a::attr(href)").getall():
            yield response.follow(link, meta=dict(self.link_meta), errback=self.failed)
