"""URL globs: `*` stays within a path segment and `**` crosses them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

_SCHEME_AND_WWW = re.compile(r"^https?://(www\.)?", re.IGNORECASE)


def matches_any(globs: Iterable[str], url: str) -> bool:
    """Whether a glob matches the URL. One that starts with `/` is tried on the path and query.

    As in a crawl's scope, `www.` and the choice of http or https make no difference.
    """
    return any(_matches(glob, url) for glob in globs)


def is_selected(url: str, include: list[str], exclude: list[str]) -> bool:
    return not matches_any(exclude, url) and (not include or matches_any(include, url))


def _matches(glob: str, url: str) -> bool:
    if glob.startswith("/"):
        subject = url[url.find("/", url.find("//") + 2) :]
    elif glob.startswith("*"):
        # The glob may spell out the scheme or `www.` after its star, so try both forms.
        return _matches_form(glob, url) or _matches_form(glob, _SCHEME_AND_WWW.sub("", url))
    else:
        glob, subject = _SCHEME_AND_WWW.sub("", glob), _SCHEME_AND_WWW.sub("", url)
        glob = glob if "/" in glob or glob.endswith("**") else glob + "/"
    return _matches_form(glob, subject)


def _matches_form(glob: str, subject: str) -> bool:
    subject = unquote(subject)
    return any(_walk(parts, subject) for parts in _alternatives(glob))


@lru_cache(maxsize=4096)
def _alternatives(glob: str) -> list[list[str]]:
    forms = {glob, glob.removesuffix("/**"), glob.replace("/**/", "/")}
    return [[unquote(part) for part in re.split(r"(\*+)", form)] for form in forms]


def _walk(parts: list[str], subject: str) -> bool:
    """Track every offset that the glob can have reached: a regex could backtrack for hours."""
    if not subject.startswith(parts[0]):
        return False
    offsets = [len(parts[0])]
    for stars, literal in zip(parts[1::2], parts[2::2], strict=True):
        reached: list[int] = []
        searched_to = -1
        for start in offsets:
            if start <= searched_to:
                continue
            slash = subject.find("/", start) if stars == "*" else -1
            searched_to = len(subject) if slash < 0 else slash
            limit = searched_to + len(literal)
            while (start := subject.find(literal, start, limit)) >= 0:
                reached.append(start + len(literal))
                start += 1
        offsets = reached
    return len(subject) in offsets
