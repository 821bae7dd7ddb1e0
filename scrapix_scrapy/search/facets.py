"""How many documents have each value of a field."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from scrapix_scrapy.search.filters import comparable, scalars_at

Facets = dict[str, dict[str, int]]

MAX_FACET_VALUES = 100
USUAL_FACETS = ("domain", "source", "urls_tags", "language")


def count_facets(documents: Iterable[Mapping[str, Any]], fields: Sequence[str]) -> Facets:
    """Values that a filter takes for equal are counted as one. The most frequent come first.

    `*` stands for the usual facets and the fields that `sections` gave the documents.
    """
    if "*" in fields:
        documents = list(documents)
        own = (str(name) for each in documents for name in scalars_at(each, "_fields"))
        fields = [name for name in (*fields, *USUAL_FACETS, *sorted(set(own))) if name != "*"]
    counts: dict[str, Counter[str]] = {field: Counter() for field in fields}
    spellings: dict[tuple[str, str], str] = {}
    for document in documents if fields else ():
        for field, counter in counts.items():
            texts = filter(None, map(_as_text, scalars_at(document, field)))
            counter.update({spellings.setdefault((field, comparable(it)), it) for it in texts})
    return {field: dict(it.most_common(MAX_FACET_VALUES)) for field, it in counts.items()}


def _as_text(value: str | float) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")
