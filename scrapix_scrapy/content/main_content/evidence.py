"""What can be measured of each run of text, as rows of numbers with one column a run."""

from collections.abc import Hashable, Iterable

import numpy as np
from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.content.main_content.layout import Layout
from scrapix_scrapy.content.main_content.words import BUCKETS, Floats, Ints, Marks

_TAG_CODES = {
    tag: code
    for code, tag in enumerate(
        ("h1", "h2", "h3", "h4", "h5", "h6", "p", "pre", "blockquote", "dd", "dt", "td", "th",
         "li", "ul", "ol", "tr", "tbody", "article", "section", "main")
    )
}  # fmt: skip
_FULL_STOPS = (".", "!", "。", "\uff01", "।", "”", '"')
_ENDINGS = {**dict.fromkeys(_FULL_STOPS, 1), ":": 2, "?": 3, "\uff1f": 3, "…": 4}
_TEXT_SHARES = (0.04, 0.15, 0.45)
_PROSE_BYTES = 160
_OPENING_LENGTH = 160
_RARITY_BUCKETS = 1 << 14


class Evidence:
    """`fixed` and `marks` come from the page; `context` adds what a round of scores implies."""

    def __init__(self, layout: Layout, tree: LexborHTMLParser) -> None:
        runs = layout.runs
        texts = [" ".join(run.parts) for run in runs]
        # Sizes are in UTF-8 bytes, which weigh a Chinese sentence about as an English one.
        self.sizes: Floats = np.array([len(text.encode()) for text in texts], float)
        self.count = len(runs)
        self._box: Ints = np.array([run.box for run in runs])
        self._parents: Ints = np.maximum(layout.parents, 0)
        self._starts: Ints = np.array(layout.starts)
        self._ends: Ints = np.array(layout.ends)
        self._box_sizes = self._box_totals(self.sizes)
        self._box_tags: Ints = np.array([_TAG_CODES.get(tag, 30) for tag in layout.tags])
        self._tags = self._box_tags[self._box]
        self._levels = self._enclosing_boxes()
        self._kinds = self._kinds_of_run(layout)
        self.headings: Ints = np.maximum.accumulate((self._tags < 6) * np.arange(self.count))
        """For each run, the heading that it follows."""
        self.marks = self._marks(layout, texts)
        self._roles_around = self.marks[0].roles(self.count) > 0

        text_rows = _text_rows(layout, texts)
        linked = text_rows[0]
        prose = (1 - linked) * np.minimum(self.sizes / _PROSE_BYTES, 1) ** 2
        rows = [
            self.sizes,
            *text_rows,
            *self._repeat_rows(texts),
            *self._topic_rows(tree),
            *self._place_rows(layout),
            *self._box_rows(layout, linked),
            *self._page_rows(tree, linked, prose),
            *self._role_rows(),
            *self.context(prose),
            *_shifted(np.array([self.sizes, linked, self._tags]), (-2, -1, 1, 2)),
        ]
        self.fixed: Floats = np.array(rows, np.float32)

    def context(self, scores: Floats) -> Floats:
        """How each run's neighbours, enclosing boxes and look-alikes scored."""
        mass = scores * self.sizes
        running = np.concatenate(([0], np.cumsum(mass)))
        total = running[-1] + 1e-6
        box_mass = running[self._ends] - running[self._starts]
        levels = self._levels
        purity = box_mass / (self._box_sizes + 1e-6)
        # The box that best matches the well-scored text, and where each run lies from it.
        match = 2 * box_mass / (self._box_sizes + total)
        best = match.argmax()
        index = np.arange(self.count)
        outside = np.minimum(index - self._starts[best], 0)
        outside += np.maximum(index + 1 - self._ends[best], 0)
        rows = [
            scores,
            *_shifted(scores[None], (-2, -1, 1, 2)),
            *purity[levels],
            *box_mass[levels] / total,
            running[:-1] / total,
            1 - running[1:] / total,
            outside,
            np.full(self.count, match[best]),
            np.full(self.count, total),
        ]
        running_sizes = np.concatenate(([0], np.cumsum(self.sizes)))
        for reach in (4, 15):
            for low, high in (
                (np.maximum(index - reach, 0), index),
                (index + 1, np.minimum(index + 1 + reach, self.count)),
            ):
                around = running_sizes[high] - running_sizes[low] + 1
                rows.append((running[high] - running[low]) / around)
        for groups in (*self._kinds, self.headings):
            group_mass = np.bincount(groups, mass)[groups]
            rows += [group_mass / np.bincount(groups, self.sizes)[groups], group_mass / total]
        return np.array(rows, np.float32)

    def _box_totals(self, values: Floats) -> Floats:
        running = np.concatenate(([0], np.cumsum(values)))
        totals: Floats = running[self._ends] - running[self._starts]
        return totals

    def _nearest(self, wanted: "np.typing.NDArray[np.bool_]") -> Ints:
        """For each box, itself if it is wanted, else its nearest wanted ancestor or the root."""
        found = np.where(wanted, np.arange(len(wanted)), self._parents)
        while not np.array_equal(further := found[found], found):
            found = further
        return found

    def _enclosing_boxes(self) -> Ints:
        """For each run, three ever larger boxes around it, then those with shares of the text."""
        counts = self._ends - self._starts
        outermost_wrapper = self._nearest(counts[self._parents] > counts)
        larger = self._parents[outermost_wrapper]
        first = np.where(counts[self._box] > 1, self._box, larger[self._box])
        levels = [first, larger[first], larger[larger[first]]]
        for share in _TEXT_SHARES:
            levels.append(self._nearest(self._box_sizes >= share * self._box_sizes[0])[first])
        return np.array(levels)

    def _kinds_of_run(self, layout: Layout) -> tuple[Ints, Ints]:
        """Two groupings of runs that look alike: by their path of tags, and by class names."""
        paths: dict[tuple[int, str], int] = {}
        path_of = [0] * len(layout.tags)
        for box, key in enumerate(zip(layout.parents, layout.tags, strict=True)):
            path_of[box] = paths.setdefault((path_of[key[0]], key[1]), len(paths))
        names, parents = layout.names, layout.parents
        styles = ((names[run.box], names[parents[run.box]]) for run in layout.runs)
        return np.array(path_of)[self._box], _numbered(styles)

    def _marks(self, layout: Layout, texts: list[str]) -> tuple[Marks, Marks, Marks]:
        """The names of all the boxes around each run, those nearest to it, and its words."""
        # Names on a wrapper of the whole page describe the site, not the run.
        boxes = np.flatnonzero((self._box_sizes > 0) & (self._box_sizes < self._box_sizes[0]))
        names, parents = layout.names, layout.parents
        around = Marks.of(
            [names[box] for box in boxes.tolist()], self._starts[boxes], self._ends[boxes]
        )
        near = [
            f"{run.inline_names} {names[run.box]} {names[parents[run.box]]}" for run in layout.runs
        ]
        return (
            around.outermost(self.count),
            Marks.of_runs(near).outermost(self.count),
            Marks.of_runs([text[:_OPENING_LENGTH] for text in texts]),
        )

    def _role_rows(self) -> list[Floats]:
        around, near = self._roles_around, self.marks[1].roles(self.count) > 0
        shares = (around * self.sizes).sum(axis=1, keepdims=True) / self._box_sizes[0]
        # A "sidebar" that holds most of the page is no sidebar, so the value is the role's share.
        return [*(around * shares), *near[:12]]

    def _repeat_rows(self, texts: list[str]) -> list[Floats | Ints]:
        same = _numbered(texts)
        seen_before = np.diff(np.maximum.accumulate(same), prepend=-1) == 0
        repeated = self._box_totals(seen_before * self.sizes) / (self._box_sizes + 1)
        return [
            np.bincount(same)[same],
            seen_before * 1.0,
            *repeated[self._levels[[0, 2, 3]]],
            *(np.bincount(kinds)[kinds] for kinds in self._kinds),
        ]

    def _topic_rows(self, tree: LexborHTMLParser) -> list[Floats]:
        """How much of each run's wording is in the title, the description and other runs."""
        text = self.marks[2]
        counts = np.bincount(text.starts, minlength=self.count) + 0.5
        head = tree.head
        title = head.css_first("title") if head else None
        summary = head.css_first("meta[name=description i]") if head else None
        rows = []
        for about in (title and title.text(), summary and summary.attrs.get("content")):
            words = Marks.of_runs([str(about or "")[:_OPENING_LENGTH]]).words
            is_about = np.zeros(BUCKETS, bool)
            is_about[words] = True
            shared = np.bincount(text.starts, is_about[text.words], self.count)
            rows += [shared / counts, shared / (len(words) + 1)]
        folded = text.words % _RARITY_BUCKETS
        rows.append(np.bincount(text.starts, np.bincount(folded)[folded] == 1, self.count) / counts)
        in_boxes = self._box_totals(rows[0] * self.sizes) / (self._box_sizes + 1)
        headline = np.argmax(rows[0] * rows[1] * np.where(self._tags == 0, 3, 1))
        return [*rows, *in_boxes[self._levels[[1, 3]]], *self._from_run(int(headline))]

    def _from_run(self, run: int) -> list[Floats]:
        """Each run's distance from one run: in runs, in text, and the size of their common box."""
        position = np.cumsum(self.sizes)
        common = self._nearest((self._starts <= run) & (run < self._ends))[self._box]
        return [
            np.arange(self.count, dtype=float) - run,
            position - position[run],
            self._box_sizes[common] / self._box_sizes[0],
        ]

    def _place_rows(self, layout: Layout) -> list[Floats | Ints]:
        index = np.arange(self.count)
        every_box = Marks(self._parents, self._starts, self._ends)
        depth = every_box.total(np.ones(len(self._starts)), self.count)
        images = np.bincount(np.array(layout.images, np.intp), minlength=self.count + 1)
        return [
            self._tags,
            self._box_tags[self._parents[self._box]],
            np.cumsum(self.sizes) / self._box_sizes[0],
            self.count - index,
            depth - np.average(depth, weights=self.sizes**2),
            np.diff(depth, prepend=0),
            np.diff(depth, append=0),
            index - self.headings,
            self._tags[self.headings],
            images[:-1],
            images[1:],
        ]

    def _box_rows(self, layout: Layout, linked: Floats) -> list[Floats | Ints]:
        levels = self._levels
        sizes = self._box_sizes[levels]
        counts = (self._ends - self._starts)[levels]
        images = np.array(layout.images, np.intp)
        image_counts = images.searchsorted(self._ends) - images.searchsorted(self._starts)
        return [
            *sizes / self._box_sizes[0],
            *sizes / counts,
            *self._box_totals(linked * self.sizes)[levels] / sizes,
            *counts[:2],
            *(np.arange(self.count) - self._starts[levels[::2]]) / counts[::2],
            *image_counts[levels[1::2]] / counts[1::2],
            *self._box_tags[levels[:2]],
        ]

    def _page_rows(self, tree: LexborHTMLParser, linked: Floats, prose: Floats) -> Floats:
        """The same for every run: what tells an article from a shop, a forum or a listing."""
        head = tree.head
        size = self._box_sizes[0]
        roles = self._roles_around[[0, 12, 13, 15, 16]] * self.sizes
        features = [
            size,
            (linked * self.sizes).sum() / size,
            (prose * self.sizes).sum() / size,
            bool(head and head.css_first("meta[property='og:type'][content=article]")),
            *roles.sum(axis=1) / size,
        ]
        return np.array(features, float)[:, None].repeat(self.count, axis=1)


def _text_rows(layout: Layout, texts: list[str]) -> Floats:
    """The first row is the share of each run that is in links."""
    rows = np.array(
        [
            (
                run.linked,
                run.emphasised,
                text.count(",") + text.count("\uff0c") + text.count("、"),
                text.count(". ") + text.count("。"),
                text.count(" "),
                len(text),
                len(run.parts),
                4 if text.endswith("...") else _ENDINGS.get(text[-1], 0),
                text.isupper() + 2 * text[0].islower() + 4 * text[0].isdigit(),
                run.href.startswith("#") + 2 * run.href.startswith("http"),
            )
            for run, text in zip(layout.runs, texts, strict=True)
        ],
        float,
    ).T
    rows[:5] /= rows[5] - rows[6] + 1
    return np.delete(rows, 5, axis=0)


def _numbered(keys: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _shifted(rows: Floats, steps: tuple[int, ...]) -> Floats:
    """Each row as it is so many runs away, and -1 past the ends of the page."""
    reach, count = max(map(abs, steps)), rows.shape[1]
    padded = np.full((len(rows), count + 2 * reach), -1.0)
    padded[:, reach:-reach] = rows
    return np.concatenate([padded[:, reach + step : reach + step + count] for step in steps])
