"""Refit the main-content scorer on WCXB and write its weights into the package.

python benchmarks/fit_scorer.py PATH_TO_WCXB
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import lightgbm
import numpy as np
from alignment import shares_in_reference
from scipy import sparse
from selectolax.lexbor import LexborHTMLParser
from sklearn.linear_model import LogisticRegression
from wcxb import Sample, read_samples, words

from scrapix_scrapy.content.main_content import clutter, model, scored
from scrapix_scrapy.content.main_content.evidence import Evidence
from scrapix_scrapy.content.main_content.layout import read_layout
from scrapix_scrapy.content.main_content.model import LEAVES, Forest, first_table, text_scale
from scrapix_scrapy.content.main_content.words import BUCKETS, Floats, Ints
from scrapix_scrapy.content.normalise import normalise

FEWEST_DOMAINS = 6
"""A word or class name gets a weight only if this many sites use it."""
INNER_FOLDS = 3
ROUNDS = 2
TREES = 100
RUNS_PER_PAGE = 90
TREE_SETTINGS = {
    "objective": "cross_entropy",
    "num_leaves": LEAVES,
    "learning_rate": 0.1,
    "feature_fraction": 0.25,
    "min_data_in_leaf": 150,
    "lambda_l2": 50,
    "max_bin": 63,
    "use_missing": False,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}


@dataclass
class Example:
    domain: str
    evidence: Evidence
    picked: Ints
    """The runs that are fitted on. The arrays below have an entry for each."""
    labels: Floats
    weights: Floats
    words: sparse.csr_array


def example_of(sample: Sample) -> Example | None:
    tree = LexborHTMLParser(sample.html)
    normalise(tree)
    clutter.remove_never_shown(tree.body)
    scored.prepare(tree.body)
    layout = read_layout(tree.body)
    texts = [" ".join(run.parts) for run in layout.runs]
    labels = np.array(shares_in_reference(texts, sample.reference))
    counts = np.array([len(words(text)) for text in texts])
    wanted = len(words(sample.reference))
    if labels @ counts <= wanted / 2:  # The reference is not of this page's text.
        return None
    # A run matters as much as it can move its page's F1. Those that matter are picked more often.
    weights = np.minimum((counts + 2) / (wanted + 100), 0.1)
    weights /= max(weights.sum() / 3, 1)
    chances = np.minimum(RUNS_PER_PAGE * weights / weights.sum(), 1)
    random = np.random.default_rng(crc32(sample.url.encode()))
    picked = np.flatnonzero(random.random(len(texts)) < chances)
    evidence = Evidence(layout, tree)
    weights = 50 * (weights / chances)[picked]
    matrix = _word_matrix(evidence, picked)
    return Example(sample.domain, evidence, picked, labels[picked], weights, matrix)


def _word_matrix(evidence: Evidence, picked: Ints) -> sparse.csr_array:
    parts = []
    for marks in evidence.marks:
        applies = (marks.starts <= picked[:, None]) & (picked[:, None] < marks.ends)
        rows, columns = np.nonzero(applies)
        entries = (np.ones(len(rows)), (rows, marks.words[columns]))
        parts.append(sparse.csr_array(entries, shape=(len(picked), BUCKETS)))
    parts[2] = parts[2] * text_scale(evidence)[picked, None]
    return sparse.hstack(parts, format="csr")


def fit(examples: list[Example]) -> dict[str, Any]:
    """The model's arrays.

    Each stage learns from scores that the stage before gave to sites it had not seen, for that
    is what it will meet in a crawl.
    """
    tables, scores = {}, {}
    for seen, unseen in _splits(examples):
        weights = _fit_words([examples[i] for i in seen])
        without_text = weights * np.array([[1], [1], [0]])
        for i in unseen:
            # The data is nearly all English. Some pages pose as being in an unknown language.
            known = weights if i % 8 else without_text
            tables[i], scores[i] = first_table(examples[i].evidence, known)
    forests = []
    for round_number in range(1, ROUNDS + 1):
        full = [
            np.concatenate((tables[i], example.evidence.context(scores[i])))
            for i, example in enumerate(examples)
        ]
        forests.append(_fit_forest(examples, full))
        if round_number < ROUNDS:
            for seen, unseen in _splits(examples):
                forest = _fit_forest([examples[i] for i in seen], [full[i] for i in seen])
                scores.update({i: forest.probabilities(full[i]) for i in unseen})
    arrays = {name: np.array([vars(f)[name] for f in forests]) for name in vars(forests[0])}
    return {"words": _fit_words(examples), **arrays}


def _splits(examples: list[Example]) -> Iterator[tuple[Ints, Ints]]:
    folds = np.array([crc32(e.domain[::-1].encode()) % INNER_FOLDS for e in examples])
    for fold in range(INNER_FOLDS):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def _fit_words(examples: list[Example]) -> Floats:
    used: dict[str, set[int]] = {}
    for example in examples:
        used.setdefault(example.domain, set()).update(example.words.indices.tolist())
    domains = np.bincount([column for columns in used.values() for column in columns])
    common = np.flatnonzero(domains >= FEWEST_DOMAINS)
    matrix = sparse.vstack([example.words for example in examples], format="csr")[:, common]
    labels = np.concatenate([example.labels for example in examples]) > 0.5
    weights = np.concatenate([example.weights for example in examples])
    result = np.zeros(3 * BUCKETS, np.float16)
    for kind in range(3):
        columns = common // BUCKETS == kind
        regression = LogisticRegression(C=(0.01, 0.03, 0.1)[kind], max_iter=200, tol=1e-3)
        result[common[columns]] = regression.fit(matrix[:, columns], labels, weights).coef_[0]
    return result.reshape(3, BUCKETS)


def _fit_forest(examples: list[Example], tables: list[Floats]) -> Forest:
    data = lightgbm.Dataset(
        np.concatenate([t[:, e.picked].T for e, t in zip(examples, tables, strict=True)]),
        np.concatenate([example.labels for example in examples]),
        weight=np.concatenate([example.weights for example in examples]),
    )
    trees = lightgbm.train(TREE_SETTINGS, data, TREES).dump_model()["tree_info"]
    shape = (LEAVES - 1, TREES)
    forest = Forest(
        np.zeros(shape, np.uint16),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.uint16),
        np.zeros((TREES, LEAVES), np.float32),
    )
    for number, tree in enumerate(trees):
        _copy_tree(tree["tree_structure"], forest, number, 0)
    return forest


def _copy_tree(node: dict[str, Any], forest: Forest, tree: int, first_leaf: int) -> int:
    """Number the leaves from the left, and return the next free number."""
    if "leaf_value" in node:
        forest.leaves[tree, first_leaf] = node["leaf_value"]
        return first_leaf + 1
    middle = _copy_tree(node["left_child"], forest, tree, first_leaf)
    split = node["split_index"], tree
    forest.rows[split] = node["split_feature"]
    forest.thresholds[split] = node["threshold"]
    forest.masks[split] = (1 << middle) - (1 << first_leaf)
    return _copy_tree(node["right_child"], forest, tree, middle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of WCXB's .jsonl.xz files")
    examples = [e for e in map(example_of, read_samples(parser.parse_args().data)) if e]
    path = Path(model.__file__).with_name("weights.npz")
    np.savez_compressed(path, **fit(examples))
    print(f"Fitted on {len(examples)} pages. {path} has {path.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
