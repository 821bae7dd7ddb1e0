"""The ledger: what is stored about each page between crawls."""

import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

import orjson

from scrapix_scrapy.stores.state.base import StateStore
from scrapix_scrapy.urls.identity import document_uid
from scrapix_scrapy.urls.patterns import without_session_id
from scrapix_scrapy.urls.rewrite import Rewriter

LEDGER_TABLE = "ledger"
PAYLOAD_HASH_LENGTH = 16
# Entries are deflated against this text, so it is part of the stored format and cannot change.
_DICTIONARY = (
    b'"same_as":"duplicate_of":["gone":true,"reason":"Mon, Tue, Wed, Thu, Fri, Sat, Sun, .html'
    b'{"url":"https://www.","documents":{"":["","recipe":"","etag":"W/\\"","last_modified":"'
    b':00 GMT","title":"","text_hash":"","simhash":,"capture":[".warc.gz",],"payload_hash":"'
    b'","job":"","status":"unchanged","status":"new"}'
)
_USUAL_FIELDS = (
    *("url", "documents", "job", "extraction_hash", "etag", "last_modified", "title"),
    *("text_hash", "simhash", "capture", "payload_hash", "status"),
)
"""Their order is stored."""
_OWN_UID = "."
"""Stands for the uid that is made from the entry's URL. No uid holds a dot."""
_FORMAT_1_NAMES = {"recipe": "extraction_hash", "strangers": "foreign_uids"}


class HeldBack(TypedDict):
    """Why a job left a page's documents as they were."""

    cause: str
    sketch: str
    """Of the text that the page showed, in hex."""
    target: str
    """The key of the page that it redirected to."""
    job: str
    """The first job that saw this."""
    since: float
    is_collapse: bool
    """Other pages showed the same."""


@dataclass
class Entry:
    """One page. Its key is the identity of its request."""

    url: str
    """As it is fetched."""
    request: str | None = None
    """The rest of the request, for one that a per-site spider made."""
    documents: dict[str, list[str]] = field(default_factory=dict)
    """For each uid in the index: a digest of the document, and the job that wrote it."""
    leftovers: list[str] = field(default_factory=list)
    """Uids that the page no longer gives, to delete when a job ends."""

    extraction_hash: str = ""
    """Of the config that the page was read under. See `require_rereading`."""
    etag: str = ""
    last_modified: str = ""
    title: str = ""
    text_hash: str = ""
    simhash: int | None = None
    seen_simhash: int | None = None
    """Of the text that was read last, for a page that is held or names another as canonical."""
    is_notice: bool = False
    """Its text is short, and took the place of an unrelated one."""
    template: str = ""
    """The trace of the site's template on the page. Empty if the page needs none."""
    packed_links: bytes = b""
    """Empty where the links are not known."""

    capture: list[str | int] | None = None
    """Where the archive holds the page."""
    payload_hash: str = ""

    job: str = ""
    """The job that last changed this entry."""
    refreshed_at: float = 0
    """When, if that job was a refresh. The entry of a page that a refresh removes stays, empty."""
    status: str = ""
    """What that job made of the page."""
    reason: str = ""
    same_as: str = ""
    """The key of the page that this one redirects to, or names as canonical."""
    duplicate_of: list[str] | None = None
    """The key of the page kept in its place, and the hash of the text that page had."""
    superseded_by: str = ""
    """The key of a duplicate with a shorter URL, which the leader is putting in its place."""
    gone: bool = False
    """It gives no documents now. Those it has are removed when a job ends, if the guard allows."""
    held: dict[str, str | bool] | None = None
    """What was seen of a page that is left as it was until the end of the job."""
    held_back: HeldBack | None = None
    """Kept until the page is indexed again, so that later jobs know how long this has lasted."""
    foreign_uids: list[str] = field(default_factory=list)
    """Uids that the index has for this URL under another owner, or under none."""
    holder: str = ""
    """That other owner."""

    @classmethod
    def tombstone(cls, url: str, job: str) -> Self:
        """For a page that a refresh found gone. The next crawl that does not reach it drops it."""
        return cls(url, job=job, refreshed_at=time.time(), packed_links=cls.pack_links([]))

    def require_rereading(self) -> None:
        """The next crawl must fetch and read the page, and not accept a 304."""
        self.extraction_hash = ""

    def disown_documents(self) -> None:
        """For a page that this job indexed by mistake. They are deleted when the job ends."""
        self.leftovers, self.documents = sorted({*self.leftovers, *self.documents}), {}

    @property
    def links(self) -> list[str] | None:
        return self.packed_links.decode().split() if self.packed_links else None

    @staticmethod
    def pack_links(links: Sequence[str]) -> bytes:
        return "\n".join(links).encode() or b"\n"

    def to_bytes(self) -> bytes:
        """One deflated text: `[*usual fields, {the rest}]`, a line break, and the links."""
        fields = dict(vars(self))
        links, own_uid = fields.pop("packed_links"), document_uid(self.url)
        fields["documents"] = {
            _OWN_UID if uid == own_uid else uid: value for uid, value in self.documents.items()
        }
        usual = [fields.pop(name) for name in _USUAL_FIELDS]
        rest = {name: value for name, value in fields.items() if value}
        # Setting up the default window would take longer than packing an entry.
        packer = zlib.compressobj(6, wbits=-12, memLevel=4, zdict=_DICTIONARY)
        return packer.compress(orjson.dumps([*usual, rest]) + b"\n" + links) + packer.flush()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        unpacker = zlib.decompressobj(-zlib.MAX_WBITS, _DICTIONARY)
        json, _, links = unpacker.decompress(data).partition(b"\n")
        stored = orjson.loads(json)
        if isinstance(stored, dict):
            return cls._from_format_1(stored, unpacker.unused_data)
        entry = cls(**dict(zip(_USUAL_FIELDS, stored, strict=False)), **stored[-1])
        entry.packed_links = links
        if _OWN_UID in entry.documents:
            entry.documents = {
                document_uid(entry.url) if uid == _OWN_UID else uid: value
                for uid, value in entry.documents.items()
            }
        return entry

    @classmethod
    def _from_format_1(cls, stored: dict[str, Any], links: bytes) -> Self:
        entry = cls(**{_FORMAT_1_NAMES.get(name, name): value for name, value in stored.items()})
        entry.packed_links = links and (zlib.decompress(links) or b"\n")
        entry.payload_hash = entry.payload_hash[:PAYLOAD_HASH_LENGTH]
        return entry


def link_target(link: str, rewriter: Rewriter) -> str:
    """The URL to fetch for one of an entry's links, which may end with a mark."""
    return without_session_id(rewriter.crawled(link.partition("#scrapix-")[0]))


class Ledger:
    """The entries of one index and owner, and the log of what was deleted from them."""

    def __init__(self, store: StateStore, site: str) -> None:
        self._entries = store.table(site, LEDGER_TABLE)
        self._deletions = store.table(site, "deletions")

    def get_many(self, keys: Sequence[str]) -> dict[str, Entry]:
        found = zip(keys, self._entries.get_many(keys), strict=True)
        return {key: Entry.from_bytes(data) for key, data in found if data}

    def put_many(self, entries: Mapping[str, Entry]) -> None:
        if entries:
            self._entries.put_many({key: entry.to_bytes() for key, entry in entries.items()})

    def changed_since(self, stored: Mapping[str, bytes | None]) -> set[str]:
        """Those of the keys whose entry is no longer the one that was read as these bytes."""
        found = zip(stored, self._entries.get_many(list(stored)), strict=True)
        return {key for key, data in found if data != stored[key]}

    def swap_many(self, changes: Mapping[str, tuple[bytes | None, Entry]]) -> set[str]:
        """Store each entry only over the bytes that it follows from. Returns the keys refused."""
        return self._entries.swap_many(
            {key: (stored, entry.to_bytes()) for key, (stored, entry) in changes.items()}
        )

    def invalidate(self, key: str, url: str, uids: Sequence[str]) -> None:
        """The index may hold anything under these uids, so the page's next reading writes them."""
        while True:
            stored = self._entries.get(key)
            entry = Entry.from_bytes(stored) if stored else Entry(url)
            entry.documents |= {uid: ["", ""] for uid in uids}
            entry.require_rereading()
            if self._entries.swap(key, stored, entry.to_bytes()):
                return

    def delete_many(self, keys: Sequence[str]) -> None:
        if keys:
            self._entries.delete_many(keys)

    def scan(self) -> Iterator[dict[str, Entry]]:
        for batch in self._entries.scan():
            yield {key: Entry.from_bytes(data) for key, data in batch.items()}

    def log_deletions(self, urls_by_uid: Mapping[str, str], job: str) -> None:
        self._deletions.put_many(
            {uid: orjson.dumps({"url": url, "job": job}) for uid, url in urls_by_uid.items()}
        )

    def deletions(self) -> Iterator[dict[str, str]]:
        """The `uid`, `url` and `job` of every document that was ever deleted."""
        for batch in self._deletions.scan():
            for uid, data in batch.items():
                yield {"uid": uid, **orjson.loads(data)}
