"""What the URLs that a site makes without end have in common."""

import re
from collections import Counter
from functools import lru_cache

MAX_SEGMENT_REPEATS = 3

_SESSION_IN_PATH = re.compile(
    r";(jsessionid|phpsessid|sessionid|sid)=[^/;]*|/\((?:[a-z]\([\w-]{20,}\))+\)(?=/)",
    re.IGNORECASE,
)
_SESSION_IN_QUERY = re.compile(
    r"(jsessionid|phpsessid|aspsessionid\w*|oscsid|zenid)=|sid=[0-9a-f]{32}$", re.IGNORECASE
)
_ID = re.compile(r"(?<![a-z\d])(?=[a-z]*\d)[a-z\d]{8,}", re.IGNORECASE)
_NUMBER = re.compile(r"(%[0-9a-fA-F]{2})|[\d*]+")


def without_session_id(url: str) -> str:
    """For the ids that servers put in links when a client may have no cookies."""
    if ";" not in url and "?" not in url and "/(" not in url:
        return url
    address, mark, fragment = url.partition("#")
    path, _, query = address.partition("?")
    pairs = query.split("&")
    kept = [pair for pair in pairs if not _SESSION_IN_QUERY.match(pair)]
    rest = address[len(path) :] if kept == pairs else "?" * bool(kept) + "&".join(kept)
    return _SESSION_IN_PATH.sub("", path) + rest + mark + fragment


def without_ids(text: str, replacement: str = "") -> str:
    """An id is a run of eight or more letters and digits, with a digit among them."""
    return _ID.sub(replacement, text)


def path_of(url: str) -> str:
    return "/" + url.partition("#")[0].partition("?")[0].split("/", 3)[3]


def pattern_of(url: str) -> str:
    """A glob for the URLs that differ from this one in numbers, ids or query only."""
    path = _NUMBER.sub(lambda match: match[1] or "*", without_ids(path_of(url), "*"))
    return path + "?**" * ("?" in url)


@lru_cache(maxsize=4096)
def repeats_a_segment(url: str) -> bool:
    """Whether the path has a name too often, as when relative links add to it on every page."""
    if url.count("/") <= 2 + MAX_SEGMENT_REPEATS:
        return False
    names = [name for name in path_of(url).split("/") if name and not name.isdigit()]
    if len(names) - len(set(names)) < MAX_SEGMENT_REPEATS:
        return False
    return max(Counter(names).values()) > MAX_SEGMENT_REPEATS


def glob_from_repeat(url: str) -> str:
    """For all that lies beneath the first segment which repeats, or else beneath the URL."""
    names = path_of(url).removesuffix("/").split("/")
    end = next((at for at, name in enumerate(names) if name and name in names[:at]), len(names))
    return "/".join(names[: end + 1]) + "/**"
