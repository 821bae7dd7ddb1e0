"""Connecting to one server that speaks Redis's protocol, to a cluster, or through Sentinels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from redis import exceptions
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.connection import SSLConnection, parse_url
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel
from scrapy_redis.connection import get_redis_from_settings

from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError

Address = tuple[str, int]

# Under RESP3, Kvrocks does not answer a script that returns nil.
_DEFAULTS = {"socket_connect_timeout": 5, "socket_timeout": 15, "protocol": 2}
# A script whose reply was lost may have run, so only the caller can repeat it safely.
_FIXED: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "decode_responses": False}
_SEVERAL_HOSTS = re.compile(
    r"(?P<scheme>rediss?)\+(?P<kind>sentinel|cluster)://(?P<login>[^/?]*@)?(?P<hosts>[^/?@]+)"
    r"(?:/(?P<name>[^/?]*))?(?P<db>/\d*)?(?P<query>\?.*)?"
)
# Such a password ends the host's part early, and the start of it would be taken for the address.
_UNENCODED_PASSWORD = re.compile(r"redis[\w+]*://[^/?#]*(?:[/#][^?]*|\?[^=]*)@")
_SCAN_BATCH = 500
_TRANSIENT_ERRORS = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ClusterError,
    exceptions.TryAgainError,
    exceptions.AskError,
    exceptions.RedisClusterException,
)
# Kvrocks and older releases of Redis put these in the middle of a script's error.
_TRANSIENT_CODES = re.compile(r"\b(BUSY|LOADING|MASTERDOWN|NOREPLICAS|READONLY|TRYAGAIN)\b")


class Connection:
    """A client, and errors that say which server failed and whether to try again."""

    def __init__(self, client: Any, location: str, sentinels: Sequence[Any] = ()) -> None:
        self.client, self.location, self._sentinels = client, location, sentinels

    @property
    def _is_cluster(self) -> bool:
        return isinstance(self.client, RedisCluster)

    @property
    def has_several_hosts(self) -> bool:
        return self._is_cluster or bool(self._sentinels)

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.RedisError, exceptions.RedisClusterException) as error:
            if isinstance(error, exceptions.ReadOnlyError) or "READONLY" in str(error):
                # The server has become a replica. Its name may lead to the new primary by now.
                for node in self.primaries():
                    node.connection_pool.disconnect(inuse_connections=False)
                raise UnavailableError(f"{self.location} is a read-only replica") from error
            raise _plain(error, self.location) from error

    def primaries(self) -> list[Any]:
        if self._is_cluster:
            return [self.client.get_redis_connection(it) for it in self.client.get_primaries()]
        return [self.client]

    def server_of(self, key: str) -> Any:
        if self._is_cluster:
            return self.client.get_redis_connection(self.client.get_node_from_key(key))
        return self.client

    def scan_hash(self, key: str) -> Iterator[dict[bytes, bytes]]:
        """A cursor holds only in the process that gave it: in another it skips fields silently.

        So a hash of several batches is read over one connection, which a failover breaks.
        """
        with self.plain_errors():
            cursor, values = self.client.hscan(key, count=_SCAN_BATCH)
            if not cursor:
                if values:
                    yield values
                return
            with self.server_of(key).client() as pinned:
                cursor = None
                while cursor != 0:
                    cursor, values = pinned.hscan(key, cursor or 0, count=_SCAN_BATCH)
                    if values:
                        yield values

    def close(self) -> None:
        for client in (self.client, *self._sentinels):
            client.close()


def _plain(error: Exception, location: str) -> ScrapixError:
    if isinstance(error, MasterNotFoundError):
        # Its text shows each client, and in some releases of the library its password.
        if "Authentication" in str(error):
            return NotAuthorisedError(f"{location}: a Sentinel wants another `sentinel_password`")
        return UnavailableError(f"cannot reach {location}: no Sentinel knows a live primary")
    refusals = (exceptions.AuthenticationError, exceptions.NoPermissionError)
    if isinstance(error, refusals) or isinstance(error.__cause__, refusals):
        return NotAuthorisedError(f"{location} refused our credentials: {error}")
    if isinstance(error, exceptions.RedisClusterException) and "not enabled" in str(error):
        return ConfigError(f"{location} is not in cluster mode")
    if isinstance(error, _TRANSIENT_ERRORS) or _TRANSIENT_CODES.search(str(error)):
        return UnavailableError(f"cannot reach {location}: {error}")
    return ScrapixError(f"{location} failed: {error}")


def connect(settings: Any) -> Connection:
    """By scrapy-redis's settings, or those that scrapy-redis-sentinel adds for several hosts."""
    options = _DEFAULTS | settings.getdict("REDIS_PARAMS")
    url = settings["REDIS_URL"] or ""
    try:
        if sentinels := settings.getlist("REDIS_SENTINELS"):
            options |= settings.getdict("REDIS_SENTINEL_PARAMS")
            return _through_sentinels([_address(it, 26379) for it in sentinels], options)
        if nodes := settings.getlist("REDIS_STARTUP_NODES"):
            options |= settings.getdict("REDIS_CLUSTER_PARAMS")
            return _to_cluster([_address(it, 6379) for it in nodes], options)
        if _UNENCODED_PASSWORD.match(url):
            raise ConfigError("REDIS_URL: in a password, write / as %2F, ? as %3F and # as %23")
        if parts := _SEVERAL_HOSTS.fullmatch(url):
            return _to_several_hosts(parts, options)
        return _to_one_host(settings, options)
    except (ValueError, KeyError):
        if settings["REDIS_SENTINELS"] or settings["REDIS_STARTUP_NODES"]:
            problem = "REDIS_SENTINELS, REDIS_STARTUP_NODES: must be a list of (host, port)"
        else:
            problem = (
                "REDIS_URL: must look like redis://host:6379/0, "
                "redis+sentinel://host:26379,host:26379/NAME or redis+cluster://host:6379,host:6379"
            )
        raise ConfigError(problem) from None
    except TypeError as error:
        raise ConfigError(f"REDIS_URL or REDIS_PARAMS has an unknown option: {error}") from None


def _address(given: Any, default_port: int) -> Address:
    if isinstance(given, str):
        parts = urlsplit(f"//{given.strip()}")
        if not parts.hostname:
            raise ValueError(given)
        return parts.hostname, parts.port or default_port
    host, port = (given["host"], given["port"]) if isinstance(given, dict) else given
    return host, int(port)


def _listed(addresses: list[Address]) -> str:
    return ",".join(f"{host}:{port}" for host, port in addresses)


def _url_options(url: str) -> dict[str, Any]:
    options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    if options.pop("connection_class", None) is SSLConnection:
        options["ssl"] = True
    return options


def _to_several_hosts(parts: re.Match[str], options: dict[str, Any]) -> Connection:
    one_host = "{scheme}://{login}host{db}{query}".format_map(parts.groupdict(""))
    options, hosts = options | _url_options(one_host), parts["hosts"].split(",")
    if parts["kind"] == "sentinel":
        options.setdefault("service_name", unquote(parts["name"] or ""))
        return _through_sentinels([_address(it, 26379) for it in hosts], options)
    if parts["name"] not in (None, "", "0"):
        raise ConfigError("REDIS_URL: a cluster has only database 0")
    return _to_cluster([_address(it, 6379) for it in hosts], options)


def _to_one_host(settings: Any, options: dict[str, Any]) -> Connection:
    settings["REDIS_PARAMS"], settings["REDIS_DECODE_RESPONSES"] = options | _FIXED, False
    with Connection(None, "Redis").plain_errors():
        client = get_redis_from_settings(settings)
    if isinstance(client, RedisCluster):
        return Connection(client, "Redis Cluster")
    client.connection_pool.make_connection()
    found = client.get_connection_kwargs()
    address = found.get("host", "localhost"), int(found.get("port", 6379))
    connection = Connection(client, f"Redis at {found.get('path') or _listed([address])}")
    with connection.plain_errors():
        if "path" in found or (mode := _mode(client)) not in (b"cluster", b"sentinel"):
            return connection
    connection.close()
    if mode == b"sentinel":
        raise ConfigError(
            f"{connection.location} is a Sentinel: name it and its primary, "
            f"as in redis+sentinel://{_listed([address])}/mymaster"
        )
    return _to_cluster([address], options | _url_options(settings["REDIS_URL"] or "redis://"))


def _mode(client: Any) -> object:
    """HELLO is the one way to ask that no ACL can forbid. Proxies may not know it."""
    with suppress(exceptions.ResponseError):
        reply = client.execute_command("HELLO")
        fields = reply if isinstance(reply, dict) else dict(zip(*[iter(reply)] * 2, strict=True))
        return fields.get(b"mode")
    return None


def _without(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


def _to_cluster(addresses: list[Address], options: dict[str, Any]) -> Connection:
    connection = Connection(None, f"Redis Cluster at {_listed(addresses)}")
    with connection.plain_errors():
        connection.client = RedisCluster(
            startup_nodes=[ClusterNode(*it) for it in addresses],  # type: ignore[no-untyped-call]
            # A shard that is down must not stop the sites on the others.
            require_full_coverage=False,
            **_without(options, "host", "port", "db", "require_full_coverage") | _FIXED,
        )
    return connection


def _through_sentinels(addresses: list[Address], options: dict[str, Any]) -> Connection:
    """Options that begin with `sentinel_` are for the Sentinels, and the rest for the primary."""
    if not (name := options.get("service_name")):
        raise ConfigError(
            "Sentinels need the name of their primary, as in redis+sentinel://host:26379/mymaster, "
            "or as `service_name` in REDIS_SENTINEL_PARAMS"
        )
    own = [key for key in options if key.startswith("sentinel_")]
    shared = {key: value for key, value in options.items() if key.startswith(("socket_", "ssl"))}
    theirs = {key.removeprefix("sentinel_"): options[key] for key in own}
    # So that one which is frozen is soon passed over.
    timeouts = {"socket_timeout": 2, "socket_connect_timeout": 2}
    theirs = shared | timeouts | _FIXED | theirs.pop("kwargs", {}) | theirs
    sentinels: Any = Sentinel(addresses, sentinel_kwargs=theirs)
    client = sentinels.master_for(
        name, **_without(options, "host", "port", "service_name", *own) | _FIXED
    )
    client.connection_pool.make_connection()
    location = f"Redis {name!r} of the Sentinels at {_listed(addresses)}"
    return Connection(client, location, sentinels.sentinels)
