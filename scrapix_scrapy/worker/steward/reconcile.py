"""Bringing the ledger in line with what the index really holds.

This is how a crawl repairs an index that was emptied or restored, finds its pages again after its
state was lost, and learns which URLs belong to other owners.
"""

import sqlite3
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import request_key, resolve
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.steward.office import batches, confirm_office

_FIELDS = ("uid", "url", "title", "_owner", "_crawl_job_id")
_SCHEMA = "CREATE TABLE found (uid PRIMARY KEY, url, title, owner, job, digest, claimed DEFAULT 0);"


class _Found(NamedTuple):
    uid: str
    url: str
    title: str
    owner: str
    job: str
    digest: str = ""


def reconcile(crawl: Crawl) -> bool:
    """Returns whether the index had pages of this owner that the ledger had not."""
    with scratch_database(_SCHEMA) as db:
        db.executemany(
            "REPLACE INTO found (uid, url, title, owner, job, digest) VALUES (?, ?, ?, ?, ?, ?)",
            _scan(crawl),
        )
        for entries in crawl.ledger.scan():
            repaired = {key: entry for key, entry in entries.items() if _repair(crawl, db, entry)}
            if repaired:
                confirm_office(crawl)
                crawl.duplicates.forget(
                    [key for key in repaired if _has_moved(crawl, entries[key])]
                )
                crawl.ledger.put_many(repaired)
        return _take_in_the_rest(crawl, db)


def _scan(crawl: Crawl) -> Iterator[_Found]:
    rewriter, owner = crawl.config.rewriter, crawl.config.owner
    for document in crawl.index.scan(fields=_FIELDS):
        found = _Found(*(str(document.get(field) or "") for field in _FIELDS))
        if not (url := resolve(found.url, found.url, routes=crawl.config.keeps_routes)):
            continue
        url = rewriter.crawled(url)
        if found.owner == owner or crawl.scope.was_configured(url):
            yield found._replace(url=url)


def _repair(crawl: Crawl, db: sqlite3.Connection, entry: Entry) -> bool:
    """Returns whether the entry had to change."""
    before = entry.to_bytes()
    if _has_moved(crawl, entry):
        # Left unclaimed, its documents go to the page's new address, with what is known of them.
        for uid, (digest, job) in entry.documents.items():
            db.execute("UPDATE found SET digest = ? WHERE uid = ? AND job = ?", (digest, uid, job))
        entry.documents, entry.recipe = {}, ""
    for uid in [*entry.documents, *entry.leftovers]:
        row = db.execute(
            "UPDATE found SET claimed = 1 WHERE uid = ? AND owner = ? RETURNING job",
            (uid, crawl.config.owner),
        ).fetchone()
        if uid not in entry.documents:
            if row is None:
                entry.leftovers.remove(uid)
        elif row is None:
            del entry.documents[uid]
            entry.recipe = ""
        elif row[0] != entry.documents[uid][1]:
            entry.documents[uid], entry.recipe = ["", row[0]], ""
    entry.strangers, entry.holder = [], ""
    return entry.to_bytes() != before


def _has_moved(crawl: Crawl, entry: Entry) -> bool:
    """A local build may be served on another port each time, and is the same site all the same."""
    return crawl.config.url_rewrite is not None and not crawl.scope.was_configured(entry.url)


def _take_in_the_rest(crawl: Crawl, db: sqlite3.Connection) -> bool:
    db.create_function("request_key", 1, request_key)
    rows = db.execute(
        "SELECT request_key(url) AS page, uid, url, title, owner, job, digest FROM found "
        "WHERE NOT claimed ORDER BY page"
    )
    pages = (
        (key, [_Found(*row[1:]) for row in group])
        for key, group in groupby(rows, lambda row: row[0])
    )
    recovered = False
    for batch in batches(pages):
        entries = crawl.ledger.get_many([key for key, _ in batch])
        for key, documents in batch:
            entry = entries.setdefault(key, Entry(documents[0].url, title=documents[0].title[:200]))
            for found in documents:
                if found.owner == crawl.config.owner:
                    entry.documents[found.uid], entry.recipe = [found.digest, found.job], ""
                else:
                    entry.strangers.append(found.uid)
                    entry.holder = entry.holder or found.owner
                recovered |= found.owner == crawl.config.owner
        confirm_office(crawl)
        crawl.ledger.put_many(entries)
    return recovered
