"""The address guard: connections made for an API caller may not reach private networks.

A process that works for callers calls `enforce` once. Every connection for them then uses the
addresses from `Guard.resolve`, so DNS rebinding has no effect.
"""

import errno
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Any, Self

from scrapix_scrapy._compat import urllib3_pool_with_connect
from scrapix_scrapy.errors import ConfigError, PageRefusedError

if TYPE_CHECKING:
    import requests

_DNS_CACHE_SECONDS = 60
_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, though some releases of Python say so. The first is Azure's service for its guests.
_SPECIAL = [
    ip_network(text)
    for text in (
        *("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24"),
        *("2001::/23", "2002::/16", "3fff::/20"),
    )
]


class AddressRefusedError(PageRefusedError):
    def __init__(self, host: str) -> None:
        super().__init__(
            f"{host} is not a public address: the server's SCRAPIX_ALLOW_NETWORKS can allow it"
        )


@dataclass(frozen=True)
class Guard:
    networks: tuple[str, ...] = ()
    """Private networks that callers may reach."""
    own_services: tuple[str, ...] = ()
    """The URLs of the operator's own services. They are reached as services, never as pages."""

    @classmethod
    def allowing(cls, networks: str, own_services: Iterable[str | None] = ()) -> Self:
        try:
            parsed = [ip_network(text, strict=False) for text in networks.replace(",", " ").split()]
        except ValueError as error:
            raise ConfigError(f"SCRAPIX_ALLOW_NETWORKS: {error}") from None
        return cls(tuple(map(str, parsed)), tuple(url.rstrip("/") for url in own_services if url))

    def permits(self, text: str) -> bool:
        address = ip_address(text)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in ip_network(each) for each in self.networks) or _is_public(address)

    def resolve(self, host: str) -> list[str]:
        """The host's permitted addresses. Raises AddressRefusedError, or OSError if it has none."""
        try:
            addresses = [str(ip_address(host.strip("[]")))]
        except ValueError:
            addresses = _look_up(host, int(time.monotonic() / _DNS_CACHE_SECONDS))
        if permitted := list(filter(self.permits, addresses)):
            return permitted
        raise AddressRefusedError(host)

    def open_socket(self, target: tuple[Any, ...]) -> socket.socket:
        """A `socket_factory` for aiohttp, which calls it for each address that it connects to."""
        family, kind, protocol, _, (address, *_) = target
        if not self.permits(address):
            raise PermissionError(errno.EACCES, str(AddressRefusedError(address)))
        return socket.socket(family, kind, protocol)

    def check(self, host: str) -> None:
        """Refuse a host early, with a clear error. A name with no address fails when it is used."""
        with suppress(OSError):
            self.resolve(host)


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _UNICAST:
        return False
    is_special = address.is_multicast or any(address in network for network in _SPECIAL)
    return address.is_global and not is_special


@lru_cache(10_000)
def _look_up(host: str, _period: int) -> list[str]:
    try:
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except ValueError as error:
        raise socket.gaierror(socket.EAI_NONAME, "not a host name") from error
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


_active: Guard | None = None


def enforce(guard: Guard) -> None:
    global _active
    _active = guard


def active() -> Guard | None:
    """The address guard in force, or None in a process that does not work for API callers."""
    return _active


def session_for(url: str) -> "requests.Session":
    """For calls to a service that a config names. The address guard covers redirects too."""
    import requests

    session = requests.Session()
    if _active and url.rstrip("/") not in _active.own_services:
        # The operator's .netrc and proxies are not for a caller's service.
        session.trust_env = False
        for adapter in session.adapters.values():
            pools = adapter.poolmanager  # type: ignore[attr-defined]
            pools.pool_classes_by_scheme = {
                scheme: _guarded_pool(pool, _active)
                for scheme, pool in pools.pool_classes_by_scheme.items()
            }
    return session


@lru_cache
def _guarded_pool(pool: Any, guard: Guard) -> type:
    from urllib3.util.connection import create_connection

    def connect(connection: Any) -> socket.socket:
        *others, last = guard.resolve(connection.host)
        options = connection.timeout, connection.source_address, connection.socket_options
        for address in others:
            with suppress(OSError):
                return create_connection((address, connection.port), *options)
        return create_connection((last, connection.port), *options)

    return urllib3_pool_with_connect(pool, connect)
