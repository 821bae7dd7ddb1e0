"""`_search`: what a document is given in Meilisearch, which has no stemmer and reads no outline.

It is added on the way in, and removed wherever Scrapix reads a document.
"""

from math import prod

from scrapix_scrapy.search.analysis import fold, language_code, tokens, words_in
from scrapix_scrapy.search.features import distinct_tokens, priors_of, titles_of
from scrapix_scrapy.search.names import without_numbering
from scrapix_scrapy.search.passages import passages
from scrapix_scrapy.stores.index.base import Document

FIELD = "_search"
TITLE, HEADINGS, STEMS, RANK = (f"{FIELD}.{it}" for it in ("title", "headings", "stems", "rank"))


def with_search_fields(document: Document) -> Document:
    language, found = language_code(document.get("language")), passages(document)

    def with_stems(texts: list[str]) -> list[str]:
        stemmed = (
            " ".join(stem for token in tokens(text) for _, stem in words_in(token, language)[:1])
            for text in texts
        )
        changed = [it for it, text in zip(stemmed, texts, strict=True) if it != fold(text)]
        return list(dict.fromkeys(filter(None, texts + changed)))

    words = {word for token in distinct_tokens(document) for word in words_in(token, language)}
    fields = {
        "title": with_stems(list(titles_of(document, found))),
        "headings": with_stems([without_numbering(each.heading) for each in found]),
        "stems": " ".join(sorted({stem for _, stem in words} - {word for word, _ in words})),
        "rank": round(prod(priors_of(document, found)), 2),
    }
    return document | {FIELD: fields}


def without_search_fields(document: Document) -> Document:
    return {name: value for name, value in document.items() if name != FIELD}
