"""A document as ranking reads it: arrays of keys, made once and free of any query."""

import re
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple, Self
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from scrapix_scrapy.search.analysis import analyser, fold, key_of, language_code, pack, tokens
from scrapix_scrapy.search.names import defined_keys, without_numbering
from scrapix_scrapy.search.passages import (
    HEADING_FIELDS,
    Document,
    Passage,
    page_url_of,
    passages,
    text_in,
)

KEY = np.dtype("<u4")

_LINK = re.compile(r"\[([^\[\]\n]{1,200}+)\]\((https?://[^\s)]{1,2000}+)")
_SITE_NAME = re.compile(r"\s+[|·»—\u2013-]\s+")
_VERSION = re.compile(r"(?<![\w./])v?\d+\.\d+")
_DIGITS = re.compile(r"\d+")
_LEAD_CHARACTERS = 200


class RankingFeatures(NamedTuple):
    """Each list of texts is packed as two arrays: their keys, and how many each text has."""

    bodies: bytes
    """For each passage, as are the next three."""
    body_lengths: bytes
    headings: bytes
    heading_lengths: bytes
    outer_headings: bytes
    outer_heading_lengths: bytes
    names: bytes
    name_lengths: bytes
    titles: bytes
    """The first heading; the title less the site's name; and the title, path and first words."""
    title_lengths: bytes
    title_text: bytes
    """Folded, to be searched for the parts of compound words."""
    links: bytes
    link_lengths: bytes
    link_targets: bytes
    """For each link: the keys of the page and of the place that it leads to."""
    places: bytes
    """For each passage: the keys of its page and of its place, and whether it is an entry."""
    priors: bytes
    """Three numbers: `_boost`, `_prose`, and a factor for being dated."""

    def to_bytes(self) -> bytes:
        return b"".join([pack(list(map(len, self))), *self])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        lengths = np.frombuffer(data, KEY, len(cls._fields)).tolist()
        bounds = accumulate(lengths, initial=KEY.itemsize * len(lengths))
        return cls(*(data[start:end] for start, end in pairwise(bounds)))

    @property
    def prior(self) -> float:
        return float(np.frombuffer(self.priors, "<f4").prod(dtype=float))


def keys_in(packed: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(packed, KEY)


def features_of(document: Document, distinct: set[bytes] | None = None) -> RankingFeatures:
    """`distinct` is given the document's `distinct_tokens`, which saves splitting it twice."""
    language = language_code(document.get("language"))
    keys_of = analyser(language).keys_of
    found, url = passages(document), page_url_of(document)
    bodies = []
    for each in found:
        bodies.append(analyser(language).keys_of_tokens(split := tokens(each.text)))
        if distinct is not None:
            distinct.update(split)
    if distinct is not None:
        distinct.update(_tokens_of_titles(document))
    headings = {it: keys_of(without_numbering(it)) for it in {h for x in found for h in x.path}}
    own = ["" if each.is_continued else each.heading for each in found]
    titles = titles_of(document, found)
    if not any(
        each.path[:1] and without_numbering(each.path[0]) == titles[0] for each in found[:2]
    ):
        # The title stands in for the heading that the page lacks.
        headings[titles[0]], own[0] = keys_of(titles[0]), own[0] or titles[0]
    lead = " ".join(each.text[:_LEAD_CHARACTERS] for each in found[:3])[:_LEAD_CHARACTERS]
    path = unquote("".join(url.split("/", 3)[3:]))
    about = f"{text_in(document.get('title'))} {path} {lead}"
    distinct_links = dict.fromkeys(_LINK.findall(text_in(document.get("markdown"))))
    links = [_link(text, target, language) for text, target in distinct_links]
    page, plain_url = _page_key(url), unquote(url)
    return RankingFeatures(
        *_texts(bodies),
        *_texts([headings.get(it, b"") for it in own]),
        *_texts([b"".join(headings[it] for it in each.path[:-1]) for each in found]),
        *_texts([pack(sorted(defined_keys(each))) for each in found]),
        *_texts([keys_of(text) for text in (*titles, about)]),
        fold(" ".join(titles)).encode(errors="replace"),
        *_texts([keys for keys, _ in links]),
        b"".join(target for _, target in links),
        b"".join(pack([page, key_of(f"{plain_url}#{it.anchor}"), it.is_entry]) for it in found),
        np.array(priors_of(document, found), "<f4").tobytes(),
    )


def priors_of(document: Document, found: list[Passage]) -> list[float]:
    """What a document's score is multiplied by, whatever the query."""
    headings = [each.heading for each in found if not (each.is_continued or each.is_entry)]
    stamped = [_factor(document.get(name)) for name in ("_boost", "_prose")]
    return [*stamped, _undated(titles_of(document, found)[0], headings)]


def titles_of(document: Document, found: list[Passage]) -> tuple[str, str]:
    """The page's first heading, and its title less the name of the site."""
    title = text_in(document.get("title"))
    heading = next((each.path[0] for each in found[:2] if each.path), "")
    short = _SITE_NAME.split(" ".join(title.split()))[0]
    is_title = not title or "h1" in document or "hierarchy_lvl1" in document or heading in title
    first = heading if heading and is_title else short
    return without_numbering(first), without_numbering(short)


def distinct_tokens(document: Document) -> set[bytes]:
    text = " ".join(each.text for each in passages(document))
    return {*tokens(text), *_tokens_of_titles(document)}


def _tokens_of_titles(document: Document) -> list[bytes]:
    return tokens(text_in([*map(document.get, ("title", *HEADING_FIELDS))]))


def _texts(texts: list[bytes]) -> tuple[bytes, bytes]:
    return b"".join(texts), pack([len(text) // 4 for text in texts])


@lru_cache(maxsize=20_000)
def _link(text: str, target: str, language: str) -> tuple[bytes, bytes]:
    keys = analyser(language).keys_of(text.replace("\\", ""))
    return keys, pack([_page_key(target), key_of(unquote(target))])


def _page_key(url: str) -> int:
    return key_of(url.partition("#")[0].removesuffix("index.html").rstrip("/"))


def _factor(value: object) -> float:
    return min(max(value, 1e-6), 1e6) if isinstance(value, int | float) and value >= 0 else 1


def _undated(title: str, headings: list[str]) -> float:
    """Less than 1 for release notes: a version is in the title, or in heading after heading."""
    versions = [
        _DIGITS.sub("", it) for it in map(without_numbering, headings) if _VERSION.search(it)
    ]
    is_log = len(versions) - len(set(versions)) >= max(3, len(headings) / 10)
    return 0.65 if is_log or _VERSION.search(title) else 1
