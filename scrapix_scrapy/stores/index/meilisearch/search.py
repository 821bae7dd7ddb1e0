"""A search of a Meilisearch index: several queries give candidates, which are ranked here.

The server knows nothing of how rare a word is, drops a query's words only from the end, and ranks
whole documents. So it is asked for each word's count first, and then with the rarest words first.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from scrapix_scrapy.errors import NotAuthorisedError
from scrapix_scrapy.search.analysis import DEFAULT_LANGUAGE, key_of, language_code, words_in
from scrapix_scrapy.search.candidates import (
    MIN_COVERAGE,
    Candidate,
    best_first,
    hit_for,
)
from scrapix_scrapy.search.facets import count_facets
from scrapix_scrapy.search.features import RankingFeatures, features_of, keys_in
from scrapix_scrapy.search.hits import Results, SearchRequest
from scrapix_scrapy.search.literals import Phrases, signed_first, signed_names, with_plain_quotes
from scrapix_scrapy.search.passages import page_id_of
from scrapix_scrapy.search.query import Query, Term, Word, expand, query_words, read_query
from scrapix_scrapy.search.ranking import Score
from scrapix_scrapy.search.stop_words import UNSPACED_STOP_WORD
from scrapix_scrapy.stores.index.base import Document, Index
from scrapix_scrapy.stores.index.meilisearch.server import RefusalError, Server
from scrapix_scrapy.stores.index.meilisearch.settings import OUR_RULES
from scrapix_scrapy.stores.index.plain_search import find_natively
from scrapix_scrapy.stores.index.text import group

_HITS_OF_THE_QUERY, _HITS_OF_A_PART = 25, 6
_MAX_WORDS = 10
"""The server reads no more of a query."""
_EXCLUSION = re.compile(r"\w\s+-\w{3}")
_VERSION_FIELDS = ("_crawl_job_id", "crawled_at")
_IDENTITY = ["uid", "url", "parent_document_id", "hierarchy_lvl0", *_VERSION_FIELDS]
_MAX_CACHED_BYTES = 100_000_000


class _Analysed(NamedTuple):
    features: RankingFeatures
    words: str
    """A line for each: the word and its stem."""


class _Cache(dict[bytes, _Analysed]):
    """By index, uid and the stamps of the job that wrote it. Only ranking reads it."""

    size = 0

    def put(self, key: bytes, analysed: _Analysed) -> None:
        self.size += len(analysed.words) + sum(map(len, analysed.features)) + 1000
        if self.size > _MAX_CACHED_BYTES:
            self.clear()
            self.size = 0
        self[key] = analysed


_cache = _Cache()


class _CandidateWords:
    """The vocabulary of the candidates, which the server has found in spite of any typo."""

    def __init__(self, analysed: Sequence[_Analysed]) -> None:
        self._words = "".join(each.words for each in analysed)
        self._keys = [keys_in(it.features.bodies + it.features.titles) for it in analysed]

    def has(self, key: int) -> bool:
        return any(key in keys for keys in self._keys)

    def count(self, term: Term) -> int:
        good = [key for key, strength in term.forms.items() if strength >= 0.8] or list(term.forms)
        return sum(any(key in keys for key in good) for keys in self._keys)

    def starting_with(self, prefix: str, lengths: range, limit: int = -1) -> list[Word]:
        rest = f"{{{max(lengths[0] - len(prefix), 0)},{lengths[-1] - len(prefix)}}}"
        found = Counter(re.findall(rf"\n({re.escape(prefix)}[^\t\n]{rest})\t(.*)", self._words))
        counted = found.most_common(limit if limit >= 0 else None)
        return [Word(word, key_of(stem), count) for (word, stem), count in counted]

    def spellings(self, prefix: str, lengths: range) -> list[str]:
        return [word.text for word in self.starting_with(prefix, lengths)]


class Search:
    def __init__(
        self,
        index: Index,
        server: Server,
        uid: str,
        request: SearchRequest,
        get: Callable[[Sequence[str]], list[Document]],
    ) -> None:
        self._index, self._server, self._uid, self._request = index, server, uid, request
        self._get = get
        self._fetched: dict[str, Document] = {}

    def run(self, *, by_section: bool = False) -> Results:
        request = self._request
        has_operator = Phrases(request.query) or _EXCLUSION.search(request.query[:1000])
        is_ranked_here = not (request.sort or has_operator) and query_words(request.query)
        if is_ranked_here and not self._has_own_ranking():
            try:
                return self._find_and_rank(by_section)
            except RefusalError as refusal:
                # A search-only key cannot read the candidates unless `uid` is filterable.
                if refusal.code != "invalid_search_filter":
                    raise
        plain = replace(request, query=with_plain_quotes(request.query))
        return find_natively(self._index, plain) or Results()

    def _find_and_rank(self, by_section: bool) -> Results:
        request = self._request
        languages, documents = self._languages()
        query = read_query(request.query, languages)
        counts, of_parts = self._ask_each_word(query)
        main, *others = self._ask_whole(query, counts)
        group_of = group if by_section else page_id_of
        found = [hit for it in (main, *others) for hit in it["hits"][:_HITS_OF_THE_QUERY]]
        ranked = self._ranked(query, found + of_parts, counts, documents, group_of)
        # What the server found by a synonym, or in a field that is not read here, stays a hit.
        least = MIN_COVERAGE * max((score.coverage for _, score in ranked), default=0)
        of_main = {group_of(hit): hit["uid"] for hit in reversed(main["hits"])}
        order: list[tuple[str, Score | None]] = [
            (each.uid, score)
            for each, score in ranked
            if (score.coverage >= least if score.coverage else each.group in of_main)
        ]
        if signed_names(request.query):
            self._fetch([uid for uid, _ in order])
            order = signed_first(request.query, order, lambda it: self._fetched.get(it[0], {}))
        is_whole = main["estimatedTotalHits"] <= _HITS_OF_THE_QUERY
        groups = {each.group for each, _ in ranked}
        for hit in main["hits"]:
            if group_of(hit) not in groups:
                groups.add(group_of(hit))
                order.append((hit["uid"], None))
        shown = order[request.offset : request.offset + request.limit]
        self._fetch([uid for uid, _ in (order if is_whole and request.facets else shown)])
        hits = [hit_for(self._fetched[uid], query, it) for uid, it in shown if uid in self._fetched]
        facets = main.get("facetDistribution", {})
        if is_whole:
            fetched = (self._fetched[uid] for uid, _ in order if uid in self._fetched)
            # The server has said which fields `*` stands for.
            facets = count_facets(
                fetched, list(facets if "*" in request.facets else request.facets)
            )
        unread = max(main["estimatedTotalHits"] - len(main["hits"]), 0)
        return Results(hits, len(order) + unread, facets)

    def _has_own_ranking(self) -> bool:
        """Whether the index's owner has it ranked by a field, which ranking here would undo."""
        return any(":" in rule and rule not in OUR_RULES for rule in self._ranking_rules())

    def _ranking_rules(self) -> list[str]:
        path = f"indexes/{self._uid}"
        with suppress(NotAuthorisedError):
            return list(self._server.call("get", f"{path}/settings")["rankingRules"])
        # For a search-only key, a hit's score names them. Older servers have that switched off.
        asked = {"limit": 1, "attributesToRetrieve": ["uid"], "showRankingScoreDetails": True}
        try:
            hits = self._server.call("post", f"{path}/search", asked)["hits"]
        except RefusalError as refusal:
            if refusal.code != "feature_not_enabled":
                raise
            return []
        return [rule for hit in hits for rule in hit["_rankingScoreDetails"]]

    def _languages(self) -> tuple[set[str], int]:
        """Also gives the number of documents."""
        path = f"indexes/{self._uid}/search"
        try:
            reply = self._server.call("post", path, {"limit": 0, "facets": ["language"]})
        except RefusalError as refusal:
            if refusal.code != "invalid_search_facets":
                raise
            reply = self._server.call("post", path, {"limit": 0})
        counts, total = (
            reply.get("facetDistribution", {}).get("language", {}),
            reply["estimatedTotalHits"],
        )
        unstated = {DEFAULT_LANGUAGE} if sum(counts.values()) < total else set()
        return set(map(language_code, counts)) | unstated, total

    def _ask_each_word(self, query: Query) -> tuple[dict[str, tuple[int, str]], list[Document]]:
        """For each word, how many documents have it and the form to ask for; and their best."""
        asked = [
            (term.text, form, {"q": f'"{form}"', "limit": 0, "filter": None})
            for term in query.keywords[:_MAX_WORDS]
            for form in term.stems
        ]
        words = [term.text for term in query.keywords[:_MAX_WORDS]]
        replies = self._ask([it for *_, it in asked] + [{"q": word} for word in words])
        exact, loose = replies[: len(asked)], replies[len(asked) :]
        counts = dict.fromkeys(words, (0, ""))
        for (word, form, _), reply in zip(asked, exact, strict=True):
            counts[word] = max(counts[word], (reply["estimatedTotalHits"], form))
        for word, reply in zip(words, loose, strict=True):
            if not counts[word][0]:
                counts[word] = reply["estimatedTotalHits"], word
        return counts, [hit for reply in loose for hit in reply["hits"]]

    def _ask_whole(self, query: Query, counts: dict[str, tuple[int, str]]) -> list[dict[str, Any]]:
        """The reply that has most hits comes first. It gives the facets, and the later pages."""
        request = self._request
        stops = {term.text for term in query.terms if term.is_stop_word}
        words = query_words(UNSPACED_STOP_WORD.sub(" ", query.text))
        typed = " ".join(word for word in words if word not in stops) or " ".join(counts)
        rarest_first = [form for count, form in sorted(counts.values()) if count]
        # Those that ranking drops are made up for, so that the next page is never short.
        limit = (
            request.offset + request.limit + 4 * _HITS_OF_THE_QUERY + _HITS_OF_A_PART * len(counts)
        )
        whole = {"limit": limit, "facets": request.facets or None}
        queries = [{"q": it} | whole for it in dict.fromkeys([typed, " ".join(rarest_first)]) if it]
        partial = [{"q": " ".join(rarest_first[1:])}] * (len(rarest_first) > 2)
        replies = self._ask([*(queries or [{"q": query.text} | whole]), *partial])
        main = max(replies[: len(queries) or 1], key=lambda reply: reply["estimatedTotalHits"])
        return [main, *(reply for reply in replies if reply is not main)]

    def _ask(self, queries: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        shared = {"indexUid": self._uid, "filter": self._request.filter, "limit": _HITS_OF_A_PART}
        body = {"queries": [shared | {"attributesToRetrieve": _IDENTITY} | it for it in queries]}
        replies: list[dict[str, Any]] = self._server.call("post", "multi-search", body)["results"]
        return replies

    def _ranked(
        self,
        query: Query,
        found: list[Document],
        counts: dict[str, tuple[int, str]],
        documents: int,
        group_of: Callable[[Document], str],
    ) -> list[tuple[Candidate, Score]]:
        hits = {hit["uid"]: hit for hit in found}
        analysed = self._analysed(hits)
        vocabulary = _CandidateWords(list(analysed.values()))
        expand(query, vocabulary)
        here = [(vocabulary.count(it), counts.get(it.text, (0, ""))[0]) for it in query.keywords]
        query.weigh([ours and max(ours, theirs) for ours, theirs in here], documents)
        candidates = [Candidate(k, group_of(hits[k]), it.features) for k, it in analysed.items()]
        return best_first(query, candidates)

    def _analysed(self, hits: dict[str, Document]) -> dict[str, _Analysed]:
        known = {uid: _cache.get(self._cache_key(hit)) for uid, hit in hits.items()}
        self._fetch([uid for uid, analysed in known.items() if analysed is None])
        for uid, document in self._fetched.items():
            language = language_code(document.get("language"))
            tokens: set[bytes] = set()
            features = features_of(document, tokens)
            words = {it for token in tokens for it in words_in(token, language)}
            lines = "".join(f"\n{word}\t{stem}" for word, stem in sorted(words))
            known[uid] = analysed = _Analysed(features, lines)
            if all(map(document.get, _VERSION_FIELDS)):
                _cache.put(self._cache_key(document), analysed)
        return {uid: analysed for uid, analysed in known.items() if analysed}

    def _cache_key(self, document: Document) -> bytes:
        stamps = map(document.get, ("uid", *_VERSION_FIELDS))
        return orjson.dumps([self._index.location, *stamps])

    def _fetch(self, uids: list[str]) -> None:
        missing = [uid for uid in uids if uid not in self._fetched]
        self._fetched |= {document["uid"]: document for document in self._get(missing)}
