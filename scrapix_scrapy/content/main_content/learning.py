"""Learning a site's template from a sample of its pages.

Text is *repeated* if many pages have it, and otherwise the page's *own*. Each page judges each of
its regions, and a name becomes a rule if nearly all the regions of that name are boilerplate.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

import numpy as np

from scrapix_scrapy.content.main_content.occurrences import (
    LANDMARKS,
    TEXT_BLOCKS,
    Kind,
    Occurrence,
    occurrences_of,
)
from scrapix_scrapy.content.main_content.outline import MANY_PARAGRAPHS, Outline, Part
from scrapix_scrapy.content.main_content.regions import ANY, PARAGRAPHS, WITH_LINKS
from scrapix_scrapy.content.main_content.words import Floats, Ints
from scrapix_scrapy.content.template import CLUTTERED, CONTENT, ENTER, NO_LIMIT, Template

MIN_PAGES = 5
"""A host with fewer distinct pages in the sample gets no rules."""
_MIN_OCCURRENCES = 3
_REPEATED_SHARE = 0.15
_AGREEMENT = 0.85
_MOSTLY = 0.6
_ITEMS = frozenset({"li", "tr", "td", "dt", "dd"})
_PARTS_OF_TEXT = TEXT_BLOCKS | _ITEMS

Rules = dict[int, dict[str, int]]


def learn(outlines: Iterable[Outline]) -> Template:
    """The same for the same pages, in any order."""
    hosts: defaultdict[int, dict[bytes, Outline]] = defaultdict(dict)
    for outline in outlines:
        # Copies of one page, such as an error page, would make all of its text look repeated.
        hosts[outline.body_path].setdefault(outline.wordings.tobytes(), outline)
    rules: Rules = {}
    for pages in hosts.values():
        if len(pages) >= MIN_PAGES:
            rules |= _rules(list(pages.values()))
    return Template(rules)


def _rules(pages: list[Outline]) -> Rules:
    texts = _repeated([page.texts for page in pages])
    wordings = _repeated([page.wordings for page in pages])
    by_page = [occurrences_of(n, page, texts[n], wordings[n]) for n, page in enumerate(pages)]
    groups: defaultdict[tuple[int, str], list[Occurrence]] = defaultdict(list)
    for seen in chain.from_iterable(by_page):
        for variant in seen.part.variants:
            groups[seen.part.name, variant].append(seen)
    removals = {
        (name, variant): _removal(variant, group, limit)
        for (name, variant), group in groups.items()
        if (limit := _limit(group, groups[name, ANY], len(pages)))
    }
    rules: Rules = defaultdict(dict)
    cluttered = 0
    for page, occurrences in zip(pages, by_page, strict=True):
        removed: set[int] = set()
        for index, seen in enumerate(occurrences):
            part, same_name = seen.part, groups[seen.part.name, ANY]
            found = (removals.get((part.name, variant)) for variant in part.variants)
            if part.parent in removed:
                removed.add(index)
            elif removal := next(filter(None, found), None):
                removed.add(index)
                _add(rules, page, part, removal)
            else:
                if _marks_content(seen, same_name, len(pages)):
                    _add(rules, page, part, {CONTENT: 1})
                if _is_worth_entering(seen, same_name, len(pages)):
                    rules[part.path].setdefault(ENTER, 0)
        cluttered += _is_cluttered(page, removed)
    if cluttered >= len(pages) / 4:
        rules[pages[0].body_path][CLUTTERED] = 1
    return rules


def _add(rules: Rules, page: Outline, part: Part, rule: dict[str, int]) -> None:
    rules[part.name] |= rule
    paths = [page.body_path]
    while part.parent >= 0:
        part = page.parts[part.parent]
        paths.append(part.path)
    for path in paths:
        rules[path][ENTER] = max(rules[path].get(ENTER, 0), int(CONTENT not in rule))


def _removal(variant: str, group: list[Occurrence], limit: int) -> dict[str, int]:
    """A common tag is too little to go by: another page may use it for its content."""
    part = group[0].part
    is_named = part.tag in LANDMARKS or (part.has_class and part.tag not in _PARTS_OF_TEXT)
    if limit == NO_LIMIT:
        return {variant: limit}
    most = max(seen.part.paragraphs for seen in _without_content(group))
    rule = {variant + PARAGRAPHS: most} if most < MANY_PARAGRAPHS else {}
    if variant.startswith(("id ", "text ")):
        return rule | {variant: limit}
    if is_named:
        # Another page may have the menu's column of a grid for its text.
        is_menu = part.tag not in LANDMARKS and all(it.linked >= it.size / 2 for it in group)
        return rule | {variant + WITH_LINKS * is_menu: limit}
    is_paragraph = part.tag == "p" and any(seen.kind is not Kind.AROUND for seen in group)
    if not is_paragraph and all(seen.linked >= 0.1 * seen.size for seen in group):
        return rule | {variant + WITH_LINKS: limit}
    return {}


def _without_content(group: list[Occurrence]) -> list[Occurrence]:
    """The few that have text of the page's own must not raise a rule's limits."""
    return [seen for seen in group if seen.kind is not Kind.CONTENT]


def _is_cluttered(page: Outline, removed: set[int]) -> bool:
    """Whether the scorer is sure that much of what the rules leave is not content either."""
    sizes = page.sizes.copy()
    for index in removed:
        sizes[page.parts[index].start : page.parts[index].end] = 0
    rejected = sizes * (page.scores < 0.2)
    return bool(np.count_nonzero(rejected) >= 25 and rejected.sum() >= 0.05 * sizes.sum())


def _repeated(pages: list[Ints]) -> list[Floats]:
    """For each run of each page, 1 if many pages have its hash."""
    counts = Counter(each for hashes in pages for each in set(hashes.tolist()))
    least = max(_MIN_OCCURRENCES, _REPEATED_SHARE * len(pages))
    return [np.array([counts[each] >= least for each in it.tolist()], float) for it in pages]


def _is_worth_entering(seen: Occurrence, same_name: list[Occurrence], pages: int) -> bool:
    """Another sample may well give a rule inside it. See `ENTER`."""
    is_likely = seen.is_main or seen.kind not in (Kind.CONTENT, Kind.SHARED)
    return is_likely and seen.part.tag not in TEXT_BLOCKS and len(same_name) >= pages / 4


def _marks_content(seen: Occurrence, same_name: list[Occurrence], pages: int) -> bool:
    is_named = seen.part.has_class or seen.part.tag in {"main", "article"}
    return seen.is_main and is_named and sum(it.is_main for it in same_name) >= max(3, pages / 2)


def _limit(group: list[Occurrence], same_name: list[Occurrence], pages: int) -> int:
    """How much unlinked text these regions may have and be removed. Zero if they are content."""
    found_on = len({seen.page for seen in group})
    if found_on < max(_MIN_OCCURRENCES, pages / 10):
        return 0
    kinds = Counter(seen.kind for seen in group)
    score = sum(seen.score * seen.size for seen in group) / sum(seen.size for seen in group)
    enough = _AGREEMENT * len(group)
    # One section of many, such as "See also", looks like the others.
    is_section = group[0].part.has_class and any(it.kind is Kind.CONTENT for it in same_name)
    is_appended = (
        kinds[Kind.APPENDED] >= len(group) / 4 and kinds[Kind.CONTENT] <= len(group) - enough
    )
    # A forum's replies end in a form too, but they are most of its text.
    is_minor = sum(seen.share for seen in group) < 0.4 * len(group)
    is_comments = is_minor and not is_section and all(it.part.counts["reply"] for it in group)
    if is_appended and (is_comments or score < 0.3):
        return NO_LIMIT
    if any(seen.is_main for seen in group):
        return 0
    around = kinds[Kind.AROUND]
    # A paragraph or a list that only some pages end with is part of what they say.
    is_usual = found_on >= pages * (0.75 if group[0].part.tag in _PARTS_OF_TEXT else 0.25)
    is_widget = around + kinds[Kind.WIDGET] >= enough and score < 0.5 and is_usual
    if not is_usual and group[0].part.tag in _ITEMS:
        return 0
    # On a page with little text of its own, what surrounds it cannot be told from it.
    is_around = around >= enough or (
        around >= _MOSTLY * len(group) and not kinds[Kind.CONTENT] and score < 0.2 and is_usual
    )
    if not is_around and (is_section or not is_widget):
        return 0
    # In coarse steps, so that another sample of the site gives the same rule.
    limit, most = 256, max(seen.part.unlinked for seen in _without_content(group))
    while limit < 1.5 * most:
        limit *= 4
    return limit
