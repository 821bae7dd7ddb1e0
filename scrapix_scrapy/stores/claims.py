"""Claims on the URLs of one index, so that two owners never both write a URL for the first time.

A claim lasts only from before a page's index write until after its ledger write. From then on the
owner's ledger and the index say whose the URL is, so nothing is kept for a page.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import orjson

from scrapix_scrapy.config.views import site_id_of
from scrapix_scrapy.stores.state.base import StateStore
from scrapix_scrapy.urls.identity import short_hash


class Claimant(NamedTuple):
    owner: str
    job: str
    worker: str


class Claims:
    """Its methods block, and are safe to repeat after an outage."""

    def __init__(self, store: StateStore, index_uid: str) -> None:
        shared = site_id_of(index_uid, "")
        self._claims, self._owners = store.table(shared, "writing"), store.table(shared, "owners")

    def add_owner(self, owner: str, hosts: Collection[str]) -> None:
        """Before it claims a URL of these hosts."""
        for host, stored in zip(hosts, self._owners.get_many(list(hosts)), strict=True):
            known = stored
            while owner not in (owners := orjson.loads(known or b"[]")):
                if self._owners.swap(host, known, orjson.dumps([*owners, owner])):
                    break
                known = self._owners.get(host)

    def owners_of(self, hosts: Collection[str]) -> set[str]:
        found = filter(None, self._owners.get_many(list(hosts)))
        return {owner for owners in found for owner in orjson.loads(owners)}

    def acquire(
        self, urls: Collection[str], claimant: Claimant, is_live: Callable[[Claimant], bool]
    ) -> set[str]:
        """Returns the URLs that a live worker of another owner is writing."""
        by_key, own = {short_hash(url): url for url in urls}, _packed(claimant)
        taken = list(self._claims.swap_many(dict.fromkeys(by_key, (None, own))))
        if not taken:
            return set()
        stored = dict(zip(taken, self._claims.get_many(taken), strict=True))
        holders = {it: Claimant(*orjson.loads(it)) for it in set(stored.values()) if it}
        valid = {it for it, by in holders.items() if by.owner != claimant.owner and is_live(by)}
        lapsed = {key: (it, own) for key, it in stored.items() if it not in valid}
        refused = (stored.keys() - lapsed.keys()) | (
            self._claims.swap_many(lapsed) if lapsed else set()
        )
        return {by_key[key] for key in refused}

    def release(self, urls: Collection[str], claimant: Claimant) -> None:
        keys, own = list(map(short_hash, urls)), _packed(claimant)
        found = zip(keys, self._claims.get_many(keys), strict=True)
        if held := [key for key, stored in found if stored == own]:
            self._claims.delete_many(held)

    def clear(self) -> None:
        self._claims.clear()
        self._owners.clear()


def _packed(claimant: Claimant) -> bytes:
    return orjson.dumps(list(claimant))
