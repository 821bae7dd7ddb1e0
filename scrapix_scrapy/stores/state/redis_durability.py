"""The settings under which a server would lose our data."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from scrapix_scrapy.errors import ConfigError

_NO_LOG = "rocksdb.write_options.disable_wal"
_BATCH_LIMIT = "rocksdb.write_options.write_batch_max_bytes"


class Risk(NamedTuple):
    problem: str
    advice: str


def is_kvrocks(server: Any) -> bool:
    # An ACL may forbid INFO, but Kvrocks has none.
    with suppress(ResponseError):
        return "kvrocks_version" in server.info("server")
    return False


def require_whole_scripts(kvrocks: Any, location: str) -> None:
    """Only its administrator may read its settings, so a namespace's token is not checked."""
    with suppress(ResponseError):
        for name, safe in ((_NO_LOG, "no"), (_BATCH_LIMIT, "0")):
            if (value := kvrocks.config_get(name).get(name, safe)) != safe:
                raise ConfigError(
                    f"{location} is a Kvrocks with `{name} {value}`, under which it can store "
                    f"half of a change: set it to `{safe}`"
                )


def risks(server: Any) -> Iterator[Risk]:
    try:
        if is_kvrocks(server):
            server.config_get(_NO_LOG)
            return
        # Not CONFIG, which hosted services forbid.
        info = server.info("memory") | server.info("persistence")
    except ResponseError as error:
        yield Risk(
            f"its settings could not be read: {error}",
            "Check that it evicts no key, and that it logs every write.",
        )
        return
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        yield Risk(
            f"when full, it evicts keys ({policy}), which can damage a job",
            "Set `maxmemory-policy noeviction`.",
        )
    if not info.get("aof_enabled"):
        yield Risk(
            "it has no append-only log, so a restart loses all since its last snapshot",
            "Set `appendonly yes`.",
        )
