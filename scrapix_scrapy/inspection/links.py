"""Which pages link to a URL, from the links that the ledger keeps for each page."""

from collections.abc import Callable, Container, Iterator
from functools import lru_cache

from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.stores.ledger import Entry, Ledger, link_target
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.urls.rewrite import Rewriter

KeyOf = Callable[[str], str]


def key_function(rewriter: Rewriter) -> KeyOf:
    """From a link, as a page or the ledger has it, to the key of the page that it leads to."""

    @lru_cache(100_000)
    def key_of(link: str) -> str:
        return request_key(link_target(link, rewriter))

    return key_of


def entries(ledger: Ledger) -> Iterator[tuple[str, Entry]]:
    """A key may come more than once."""
    for batch in ledger.scan():
        yield from batch.items()


def linked_keys(entry: Entry, key_of: KeyOf, wanted: Container[str]) -> set[str]:
    """Those of the wanted keys that the page links to."""
    # A page that redirects keeps its old links for as long as it has documents.
    if entry.status == "redirected":
        return set()
    return {key for key in map(key_of, entry.links or ()) if key in wanted}


def sitemap_of(job: Job, outcome: Outcome) -> str | None:
    """The sitemap or feed in which the job found the URL, unless a page led there first."""
    is_listed = outcome.referrer and job.frontier.look_up(request_key(outcome.referrer, "SITEMAP"))
    return outcome.referrer if is_listed else None
