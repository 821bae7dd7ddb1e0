"""Bringing the ledger in line with what the index really holds.

This is how a crawl repairs an index that was emptied or restored, finds its pages again after its
state was lost, and learns which URLs belong to other owners.
"""

import sqlite3
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from scrapix_scrapy.content.documents import shares_uids
from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import request_key, resolve
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.sitemaps import WAS_READ
from scrapix_scrapy.worker.leader.leadership import batches, confirm_leadership

_FIELDS = ("uid", "url", "title", "_owner", "_crawl_job_id")
_SITEMAPS_KEPT = 100
_SCHEMA = "CREATE TABLE found (uid PRIMARY KEY, url, title, owner, job, digest, claimed DEFAULT 0);"


class _Found(NamedTuple):
    """A document that the index has."""

    uid: str
    url: str
    title: str
    owner: str
    job: str
    digest: str = ""


def reconcile(context: JobContext) -> dict[str, str]:
    """Returns the job's metadata: `recrawl` if earlier jobs have indexed pages of this owner,
    `recovered` if the ledger lacked some of them, and `shared` if the index has other owners.
    `sitemaps` has those that earlier jobs read, a line each.
    """
    owners, sitemaps = set[str](), set[str]()
    with scratch_database(_SCHEMA) as db:
        db.executemany(
            "REPLACE INTO found (uid, url, title, owner, job, digest) VALUES (?, ?, ?, ?, ?, ?)",
            _scan(context, owners),
        )
        for entries in context.ledger.scan():
            sitemaps |= {entry.url for entry in entries.values() if entry.reason == WAS_READ}
            repaired = {key: entry for key, entry in entries.items() if _repair(context, db, entry)}
            if repaired:
                confirm_leadership(context)
                context.duplicates.forget(
                    [key for key in repaired if _has_moved(context, entries[key])]
                )
                context.ledger.put_many(repaired)
        earlier = db.execute(
            "SELECT 1 FROM found WHERE owner = ? AND job != ?",
            (context.config.owner, context.job.id),
        ).fetchone()
        flags = {
            "recrawl": earlier,
            "recovered": _add_unclaimed(context, db),
            "shared": owners - {context.config.owner, ""},
        }
        metadata = {name: "1" for name, is_true in flags.items() if is_true}
        return metadata | {"sitemaps": "\n".join(sorted(sitemaps)[:_SITEMAPS_KEPT])}


def _scan(context: JobContext, owners: set[str]) -> Iterator[_Found]:
    """This owner's documents and those at its URLs. Adds every document's owner to `owners`."""
    rewriter, owner = context.config.rewriter, context.config.owner
    for document in context.index.scan(fields=_FIELDS):
        found = _Found(*(str(document.get(field) or "") for field in _FIELDS))
        owners.add(found.owner)
        if not (url := resolve(found.url, found.url, routes=context.config.keeps_routes)):
            continue
        url = rewriter.crawled(url)
        may_clash = shares_uids(found.owner, context.config) and context.scope.was_configured(url)
        if found.owner == owner or may_clash:
            yield found._replace(url=url)


def _repair(context: JobContext, db: sqlite3.Connection, entry: Entry) -> bool:
    """Returns whether the entry had to change."""
    before = vars(entry) | {"documents": dict(entry.documents), "leftovers": list(entry.leftovers)}
    if _has_moved(context, entry):
        # Its documents stay unclaimed, and so pass with their digests to the page's new address.
        for uid, (digest, job) in entry.documents.items():
            db.execute("UPDATE found SET digest = ? WHERE uid = ? AND job = ?", (digest, uid, job))
        entry.documents = {}
        entry.require_rereading()
    for uid in [*entry.documents, *entry.leftovers]:
        row = db.execute(
            "UPDATE found SET claimed = 1 WHERE uid = ? AND owner = ? RETURNING job",
            (uid, context.config.owner),
        ).fetchone()
        if uid not in entry.documents:
            if row is None:
                entry.leftovers.remove(uid)
        elif row is None:
            del entry.documents[uid]
            entry.require_rereading()
        elif row[0] != entry.documents[uid][1]:
            entry.documents[uid] = ["", row[0]]
            entry.require_rereading()
    entry.foreign_uids, entry.holder = [], ""
    return vars(entry) != before


def _has_moved(context: JobContext, entry: Entry) -> bool:
    """A local build may be served on another port each time, and is the same site all the same."""
    return context.config.url_rewrite is not None and not context.scope.was_configured(entry.url)


def _add_unclaimed(context: JobContext, db: sqlite3.Connection) -> bool:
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
        entries = context.ledger.get_many([key for key, _ in batch])
        for key, documents in batch:
            entry = entries.setdefault(key, Entry(documents[0].url, title=documents[0].title[:200]))
            for found in documents:
                if found.owner == context.config.owner:
                    entry.documents[found.uid] = [found.digest, found.job]
                    entry.require_rereading()
                else:
                    entry.foreign_uids.append(found.uid)
                    entry.holder = entry.holder or found.owner
                recovered |= found.owner == context.config.owner
        confirm_leadership(context)
        context.ledger.put_many(entries)
    return recovered
