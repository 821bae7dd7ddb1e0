"""When two URLs are the same page."""

import ipaddress
import re
import uuid
from base64 import urlsafe_b64encode
from hashlib import blake2b
from urllib.parse import quote

from ada_url import join_url

MAX_URL_LENGTH = 8192

_TRACKING_PARAMETER = re.compile(
    r"(utm_\w+|gclid|gclsrc|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok|srsltid)(=|$)",
    re.IGNORECASE,
)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_USER_INFO = re.compile(r"^(https?://)[^/]*@")


def resolve(base: str, link: str, *, routes: bool = False) -> str | None:
    """The address to fetch for a link, as a browser resolves it, or None if it is not http(s).

    It has no fragment, unless `routes` keeps one that names a page of an application.
    """
    try:
        url: str = join_url(base, link)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    url = without_anchor(url) if routes else url.partition("#")[0]
    return _USER_INFO.sub(r"\1", url) if "@" in url else url


def with_encoded_query(link: str, encoding: str) -> str:
    """A browser sends a query in the encoding of the page that links to it, and a path in UTF-8."""
    if encoding.startswith("utf") or link.isascii():
        return link

    def encoded(run: re.Match[str]) -> str:
        return quote(run[0].encode(encoding, errors="xmlcharrefreplace"), safe="")

    address, mark, fragment = link.partition("#")
    path, question_mark, query = address.partition("?")
    return path + question_mark + _NOT_ASCII.sub(encoded, query) + mark + fragment


def route_of(url: str) -> str:
    """A fragment such as `#/guide` or `#!/guide`, less any anchor after it. `#/` is none."""
    fragment = url.split("#", 2)[1] if "#" in url else ""
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("!/") else ""


def without_anchor(url: str) -> str:
    return url.partition("#")[0] + route_of(url)


def page_url(url: str) -> str:
    """The normalised form of a page's URL: no anchor or tracking, and parameters in order."""
    address, _, query = _ESCAPE.sub(_normal_escape, url.partition("#")[0]).partition("?")
    kept = [pair for pair in query.split("&") if pair and not _TRACKING_PARAMETER.match(pair)]
    if not kept:
        return address + route_of(url)
    kept.sort(key=lambda pair: pair.partition("=")[0])
    return address + "?" + "&".join(kept) + route_of(url)


def _normal_escape(match: re.Match[str]) -> str:
    character = chr(int(match[0][1:], 16))
    unreserved = character.isascii() and (character.isalnum() or character in "-._~")
    return character if unreserved else match[0].upper()


def short_hash(data: str | bytes) -> str:
    """96 bits in 16 characters: no accidental collision among billions, and hard to forge."""
    data = data.encode() if isinstance(data, str) else data
    return urlsafe_b64encode(blake2b(data, digest_size=12).digest()).decode()


def request_key(url: str, method: str = "GET", body: bytes = b"") -> str:
    """Names a request in the frontier, the ledger and the archive."""
    return short_hash(f"{method} {page_url(url)}\n".encode() + body)


def document_uid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def origin(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])


def site_host(url: str) -> str:
    """The host and port of a resolved URL, with `www.` folded."""
    return url.split("/", 3)[2].removeprefix("www.")


def without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host)


def is_loopback(url: str) -> bool:
    name = without_port(site_host(url)).strip("[]")
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def is_private(url: str) -> bool:
    """Whether the URL itself names this machine or a private network. No name is looked up."""
    try:
        return not ipaddress.ip_address(without_port(site_host(url)).strip("[]")).is_global
    except ValueError:
        return is_loopback(url)
