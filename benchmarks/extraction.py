"""Score main-content extraction on WCXB, beside trafilatura and resiliparse.

python benchmarks/extraction.py PATH_TO_WCXB

The shipped weights were fitted on WCXB's development pages. So the scorer is refitted once for
each fold of domains, and every page is scored with weights that never saw its domain.
"""

import argparse
import gc
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, stdev
from unittest.mock import patch

import trafilatura
from fit_scorer import example_of, fit
from resiliparse.extract.html2text import extract_plain_text
from wcxb import Sample, f1, read_samples

import scrapix_scrapy
from scrapix_scrapy.content.main_content import scored
from scrapix_scrapy.content.main_content.model import Model, shipped_model

EXTRACTORS: dict[str, Callable[[str, str], str | None]] = {
    "scrapix": lambda html, url: scrapix_scrapy.extract(html, url).content,
    "trafilatura": lambda html, url: trafilatura.extract(html, url=url),
    "trafilatura, no comments": lambda html, url: trafilatura.extract(
        html, url=url, include_comments=False
    ),
    "resiliparse": lambda html, url: extract_plain_text(html, main_content=True),
}


def held_out(samples: list[Sample], folds: int) -> Iterator[tuple[Model, list[Sample]]]:
    """Each fold's pages, with a model fitted on all the others."""
    examples = [(sample.fold(folds), example_of(sample)) for sample in samples]
    for fold in range(folds):
        arrays = fit([example for its_fold, example in examples if example and its_fold != fold])
        yield Model.from_arrays(arrays), [s for s in samples if s.fold(folds) == fold]


class Results:
    def __init__(self) -> None:
        self.scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.seconds: Counter[str] = Counter()

    def add(self, sample: Sample) -> None:
        """The extractors take turns on each page, so that all meet the same load."""
        for name, extract in EXTRACTORS.items():
            start = time.process_time()
            text = extract(sample.html, sample.url) or ""
            self.seconds[name] += time.process_time() - start
            score = f1(text, sample.reference)
            self.scores[sample.page_type][name].append(score)
            self.scores["all"][name].append(score)

    def show(self) -> None:
        overall = self.scores["all"]
        pages = len(overall["scrapix"])
        _print_row("Page type", "Pages", *EXTRACTORS)
        _print_row(*["---"] * (len(EXTRACTORS) + 2))
        for page_type, scores in sorted(self.scores.items(), key=lambda s: -len(s[1]["scrapix"])):
            means = (f"{mean(scores[name]):.3f}" for name in EXTRACTORS)
            _print_row(page_type, str(len(scores["scrapix"])), *means)
        _print_row("CPU ms a page", "", *(f"{1000 * s / pages:.1f}" for s in self.seconds.values()))
        for peer in list(EXTRACTORS)[1:]:
            gains = [a - b for a, b in zip(overall["scrapix"], overall[peer], strict=True)]
            print(
                f"\nAgainst {peer}: F1 {mean(gains):+.3f}"
                f" (standard error {stdev(gains) / pages**0.5:.3f}),"
                f" in {self.seconds['scrapix'] / self.seconds[peer]:.2f} of its CPU time."
            )


def _print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of WCXB's .jsonl.xz files")
    parser.add_argument("--folds", type=int, default=5, choices=range(2, 11))
    parser.add_argument(
        "--shipped", action="store_true", help="use the shipped weights: for pages new to them"
    )
    arguments = parser.parse_args()
    samples = read_samples(arguments.data)
    rounds = (
        [(shipped_model(), samples)] if arguments.shipped else held_out(samples, arguments.folds)
    )
    for extract in EXTRACTORS.values():  # Imports are not part of a page's cost.
        extract(samples[0].html, samples[0].url)
    results = Results()
    for model, pages in rounds:
        gc.freeze()  # Nor is collecting the fitting data.
        with patch.object(scored, "shipped_model", lambda model=model: model):
            for sample in pages:
                results.add(sample)
    results.show()


if __name__ == "__main__":
    main()
