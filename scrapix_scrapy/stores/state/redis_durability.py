"""The settings under which a server would lose our data."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from scrapix_scrapy.errors import ConfigError

_NO_LOG = "rocksdb.write_options.disable_wal"
_BATCH_LIMIT = "rocksdb.write_options.write_batch_max_bytes"
_DATABASES = "redis-databases"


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


def require_database(kvrocks: Any, location: str) -> None:
    """It answers OK to any SELECT, and stays in database 0 unless `redis-databases` is set."""
    if not (number := int(kvrocks.get_connection_kwargs().get("db") or 0)):
        return
    # A namespace's token may not read settings, and a server with namespaces has no databases.
    with suppress(ResponseError):
        if int(kvrocks.config_get(_DATABASES).get(_DATABASES, 0)):
            return
    raise ConfigError(
        f"{location} is a Kvrocks, which has no database {number}: "
        "name database 0, and use a namespace to keep data apart"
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
