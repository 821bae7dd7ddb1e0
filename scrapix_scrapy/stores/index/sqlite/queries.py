"""FTS5 match expressions for the words of a query."""

from scrapix_scrapy.stores.index.text import UNSPACED, indexable


def all_words(words: list[str]) -> str:
    return " ".join(map(_phrase, words)) + "*"


def any_word(words: list[str]) -> str:
    """Also tries each pair of characters in a run, as we cannot tell where its words end."""
    runs = [run for word in words for run in UNSPACED.findall(word)]
    pairs = [run[start : start + 2] for run in runs for start in range(len(run) - 1)]
    return " OR ".join(map(_phrase, pairs[:64] + words)) + "*"


def _phrase(word: str) -> str:
    return '"' + indexable(word).replace('"', '""') + '"'
