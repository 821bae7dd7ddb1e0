"""Pages whose text is now at another URL, so that removing them loses nothing. No I/O."""

from collections import Counter

from scrapix_scrapy.worker.leader.collapses import has_moved_to
from scrapix_scrapy.worker.leader.groups import PageStatus


def relocated(leaving: list[PageStatus], new_texts: Counter[int | None]) -> set[str]:
    """Their keys. Each new place counts for one page: many that are merged into it are lost."""
    keys, targets, unclaimed = set[str](), set[str](), new_texts.copy()
    for page in leaving:
        end, simhash = page.chain_end, page.entry.simhash
        if page.entry.status == "redirected" and end:
            has_text = not end.entry.gone and (end.entry.documents or end.entry.held)
            if has_text and end.key not in targets and has_moved_to(page.entry, end.entry):
                targets.add(end.key)
                keys.add(page.key)
        elif simhash is not None and unclaimed[simhash]:
            unclaimed[simhash] -= 1
            keys.add(page.key)
    return keys
