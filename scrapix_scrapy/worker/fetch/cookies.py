"""Keeping the jars of Scrapy's CookiesMiddleware in step with the job's cookies."""

import http.cookiejar
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from functools import partial
from http.cookiejar import Cookie
from typing import Any

from scrapy.http.cookies import CookieJar

from scrapix_scrapy.worker.fetch.cookie_log import Changes

_FIELDS = (
    *("version", "name", "value", "port", "port_specified", "domain", "domain_specified"),
    *("domain_initial_dot", "path", "path_specified", "secure", "expires", "discard"),
    *("comment", "comment_url", "rfc2109"),
)
_NONSTANDARD = ("HttpOnly", "SameSite")
_LOGIN = "login"
"""No jar has this name, as that of a jar with a text key is in quotes."""


class JobCookies(MutableMapping[Any, CookieJar]):
    """The jars by `cookiejar` key. It notes their changes, and takes in other workers'."""

    def __init__(self) -> None:
        self._jars: dict[Any, CookieJar] = {}
        self._by_name: dict[str, _WatchedJar] = {}
        self._make_jar: Callable[[], CookieJar] = CookieJar
        self._stored: Changes = defaultdict(dict)
        """All the job's cookies, with those of jars that this worker has not used."""
        self._changes: Changes = {}

    @property
    def login(self) -> dict[str, Any] | None:
        """What is known of the last login by `auth.form`. It travels with that login's cookies."""
        return self._stored[_LOGIN].get("")

    @login.setter
    def login(self, record: dict[str, Any]) -> None:
        self._note(_LOGIN, "", record)

    def adopt(self, jars: Mapping[Any, CookieJar]) -> None:
        """Take over a middleware's own jars. Where the job has the same cookie, the job's wins."""
        self._make_jar = getattr(jars, "default_factory", None) or CookieJar
        for key, jar in jars.items():
            self._add(key, jar)

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, {}
        return changes

    def apply(self, changes: Changes) -> None:
        """Changes of our own that are not yet stored will come later in the log, so they stay."""
        for name, cookies in changes.items():
            for cookie_id in cookies.keys() - self._changes.get(name, {}).keys():
                fields = cookies[cookie_id]
                self._store(name, cookie_id, fields)
                if (jar := self._by_name.get(name)) is not None:
                    jar.put(cookie_id, fields)

    def __getitem__(self, key: Any) -> CookieJar:
        if key not in self._jars:
            self._add(key, self._make_jar())
        return self._jars[key]

    def __setitem__(self, key: Any, jar: CookieJar) -> None:
        if self._jars.get(key) is not jar:
            del self[key]
            self._add(key, jar)

    def __delitem__(self, key: Any) -> None:
        name = _jar_name(key)
        self._jars.pop(key, None)
        if (watched := self._by_name.pop(name, None)) is not None:
            watched.on_change = None
        for cookie_id in list(self._stored[name]):
            self._note(name, cookie_id, None)

    def __contains__(self, key: object) -> bool:
        return key in self._jars or bool(self._stored.get(_jar_name(key)))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._jars)

    def __len__(self) -> int:
        return len(self._jars)

    def __reduce__(self) -> tuple[Any, ...]:
        """A subclass of the middleware may copy or save its jars."""
        return defaultdict, (self._make_jar, self._jars)

    def _add(self, key: Any, jar: CookieJar) -> None:
        name, watched = _jar_name(key), _WatchedJar()
        vars(watched).update(vars(jar.jar))
        for cookie_id, fields in self._stored[name].items():
            watched.put(cookie_id, fields)
        watched.on_change = partial(self._note, name)
        for cookie in list(watched):
            self._note(name, _id_of(cookie), _fields_of(cookie))
        jar.jar = self._by_name[name] = watched
        self._jars[key] = jar

    def _note(self, name: str, cookie_id: str, fields: dict[str, Any] | None) -> None:
        if self._stored[name].get(cookie_id) != fields:
            self._store(name, cookie_id, fields)
            self._changes.setdefault(name, {})[cookie_id] = fields

    def _store(self, name: str, cookie_id: str, fields: dict[str, Any] | None) -> None:
        if fields is None:
            self._stored[name].pop(cookie_id, None)
        else:
            self._stored[name][cookie_id] = fields


class _WatchedJar(http.cookiejar.CookieJar):
    """Every change to a jar, expiry included, goes through `set_cookie` or `clear`."""

    on_change: Callable[[str, dict[str, Any] | None], None] | None = None

    def set_cookie(self, cookie: Cookie) -> None:
        super().set_cookie(cookie)
        if self.on_change:
            self.on_change(_id_of(cookie), _fields_of(cookie))

    def clear(
        self, domain: str | None = None, path: str | None = None, name: str | None = None
    ) -> None:
        if name is None:
            removed = [
                _id_of(it) for it in self if domain in (None, it.domain) and path in (None, it.path)
            ]
        else:
            removed = [f"{domain}\n{path}\n{name}"]
        super().clear(domain, path, name)
        if self.on_change:
            for cookie_id in removed:
                self.on_change(cookie_id, None)

    def put(self, cookie_id: str, fields: dict[str, Any] | None) -> None:
        """Set or delete a cookie without reporting it."""
        if fields is None:
            with suppress(KeyError):
                super().clear(*cookie_id.split("\n", 2))
        else:
            super().set_cookie(Cookie(**fields))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"on_change": None}


def _id_of(cookie: Cookie) -> str:
    return f"{cookie.domain}\n{cookie.path}\n{cookie.name}"


def _fields_of(cookie: Cookie) -> dict[str, Any]:
    rest = {
        name: cookie.get_nonstandard_attr(name)
        for name in _NONSTANDARD
        if cookie.has_nonstandard_attr(name)
    }
    return {name: getattr(cookie, name) for name in _FIELDS} | {"rest": rest}


def _jar_name(key: object) -> str:
    """The same in every process, which the order of a set is not."""
    if isinstance(key, frozenset):
        return f"{{{','.join(sorted(map(_jar_name, key)))}}}"
    return f"({','.join(map(_jar_name, key))})" if isinstance(key, tuple) else ascii(key)
