"""The owners of an index: listing them, dropping one, and noticing a site's former address."""

import shlex
import time
import uuid
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from scrapix_scrapy.config.crawl import NAMESPACE_MARK, CrawlConfig
from scrapix_scrapy.config.views import site_id_of
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.exclusive import exclusive
from scrapix_scrapy.jobs.joining import abandon
from scrapix_scrapy.jobs.state import DROP_PREFIX, State
from scrapix_scrapy.stores.checks import CHECKS_TABLE
from scrapix_scrapy.stores.index import Index
from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.stores.ledger import Ledger
from scrapix_scrapy.stores.templates import TEMPLATE_TABLES

_BATCH = 1000

_PAGES_SCHEMA = """
CREATE TABLE pages (owner, url, title, name, crawled_at, PRIMARY KEY (owner, url));
CREATE INDEX pages_by_name ON pages (owner, title, name);
"""
_FORMER_OWNERS = """
SELECT owner, count(*) FROM pages AS theirs WHERE owner != :owner GROUP BY owner
HAVING max(crawled_at) <= (SELECT min(crawled_at) FROM pages WHERE owner = :owner)
AND 2 * sum(EXISTS (
    SELECT 1 FROM pages WHERE owner = :owner AND title = theirs.title AND name = theirs.name
)) >= count(*)
"""


@dataclass(frozen=True)
class Owner:
    owner: str | None
    """None for the documents that have no owner."""
    documents: int
    last_crawled_at: str | None


def list_owners(index: Index) -> list[Owner]:
    counts, latest = Counter[str](), dict[str, str]()
    for document in index.scan(fields=["_owner", "crawled_at"]):
        owner = str(document.get("_owner") or "")
        counts[owner] += 1
        latest[owner] = max(latest.get(owner, ""), str(document.get("crawled_at") or ""))
    return [Owner(name or None, counts[name], latest[name] or None) for name in sorted(counts)]


def drop_owner(state: State, index: Index, index_uid: str, owner: str) -> int:
    """Delete its documents and its ledger, and return how many documents that was."""
    site, count = site_id_of(index_uid, owner), 0
    ledger, name = Ledger(state.store, site), f"{DROP_PREFIX}{uuid.uuid4()}"
    if not any(index.scan(owner, ["uid"])):
        raise ScrapixError(f"the index {index_uid} has no documents of {owner!r}")
    with exclusive(state, site), scratch_database("CREATE TABLE found (uid, url);") as db:
        for job in filter(None, map(state.find_job, state.history(site))):
            abandon(job)
        # The change feed orders deletions by the site's history.
        state.store.table(site, "history").put_many({name: str(time.time()).encode()})
        state.store.table(site, CHECKS_TABLE).clear()
        # The ledger goes first: a crawl can rebuild it from whatever an interrupted drop leaves.
        for entries in ledger.scan():
            state.store.buckets(site).remove(list(entries))
            ledger.delete_many(list(entries))
        for table in TEMPLATE_TABLES:
            state.store.table(site, table).clear()
        # Deleting during a scan would make it skip documents.
        found = ((it["uid"], str(it.get("url", ""))) for it in index.scan(owner, ["uid", "url"]))
        db.executemany("INSERT INTO found VALUES (?, ?)", found)
        rows = db.execute("SELECT uid, url FROM found")
        while urls_by_uid := dict(islice(rows, _BATCH)):
            ledger.log_deletions(urls_by_uid, name)
            index.delete(list(urls_by_uid))
            count += len(urls_by_uid)
    return count


def former_address_notices(config: CrawlConfig, index: Index) -> list[str]:
    """A line for each other owner that looks like this site at an earlier address.

    Such an owner has written nothing since this one's oldest document, and at least half of its
    pages have the title and the last path segment of one of ours. This reads the whole index.
    """
    plain, _, identity = config.owner.partition(NAMESPACE_MARK)
    with scratch_database(_PAGES_SCHEMA) as db:
        for document in index.scan(fields=["_owner", "url", "title", "crawled_at"]):
            owner, url = str(document.get("_owner") or ""), str(document.get("url"))
            its_plain, _, its_identity = owner.partition(NAMESPACE_MARK)
            is_other_site = owner and its_plain != plain and not (its_identity and not identity)
            if owner == config.owner or is_other_site:
                url = url.partition("#")[0]
                row = owner, url, str(document.get("title")), _last_segment(url, its_plain)
                stamp = str(document.get("crawled_at"))
                db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?, ?, ?)", (*row, stamp))
        return [
            f"The index also has {pages:,} pages of {owner}, which looks like this site's former "
            "address. To remove them: "
            + shlex.join(["scrapix", "owners", "drop", owner, "--index-uid", config.index])
            for owner, pages in db.execute(_FORMER_OWNERS, {"owner": config.owner})
        ]


def _last_segment(url: str, owner: str) -> str:
    """Empty for the start page, whose path is what changes when a site moves."""
    path = url.partition("://")[2].rstrip("/")
    return "" if path == owner else path.partition("/")[2].rpartition("/")[2]
