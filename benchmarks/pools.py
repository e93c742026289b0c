"""Foreign and skewed pools, made from labelled data sets. Each gives inputs, classes and which labels are shown."""

from functools import cache
from typing import NamedTuple

import numpy as np

from common import read_split
from halflit.data import File
from halflit.data.images import decode
from halflit.data.labels import hide_labels

ANIMALS = ["bird", "cat", "deer", "dog", "frog", "horse"]
FOREIGN = -1


class Problem(NamedTuple):
    inputs: np.ndarray
    truth: np.ndarray  # class numbers, or FOREIGN
    shown: np.ndarray  # class numbers, or -1
    test_inputs: np.ndarray
    test_truth: np.ndarray


@cache
def mnist(data, split):
    table = read_split(data / "mnist", split)
    pixels, _ = decode([File("", cell["bytes"]) for cell in table["image"]], (28, 28))
    return pixels, table["label"].astype(int).to_numpy()


def foreign_digits(data, share, seed, pool=30_000):
    """The RETRIEVE paper's protocol: digits 0 to 5 with 60 labels, and 6 to 9 as the foreign rows."""
    (images, digits), (test_images, test_digits) = mnist(data, "train"), mnist(data, "test")
    order, foreign = np.random.default_rng(seed).permutation(len(digits)), round(share * pool)
    rows = np.concatenate([order[digits[order] < 6][: pool - foreign + 60], order[digits[order] >= 6][:foreign]])
    truth, known = np.where(digits[rows] < 6, digits[rows], FOREIGN), test_digits < 6
    return Problem(images[rows], truth, hide_labels(truth, 10, seed), test_images[known], test_digits[known])


def skewed_digits(data, ratio, seed, common=3000):
    """Five digits, drawn by the seed, are cut to `ratio` of the others in the pool. Each digit has 10 labels."""
    images, digits = mnist(data, "train")
    rows = _skewed_rows(digits, ratio, common, 10, seed)
    return Problem(images[rows], digits[rows], hide_labels(digits[rows], 10, seed), *mnist(data, "test"))


def skewed_vectors(path, ratio, seed, common=700):
    """The same on frozen vectors with 4 labels a class. The last 2,000 rows are the test set."""
    vectors, names = _vectors(path)
    truth = np.unique(names, return_inverse=True)[1]
    rows = _skewed_rows(truth[:-2000], ratio, common, 4, seed)
    return Problem(vectors[rows], truth[rows], hide_labels(truth[rows], 4, seed), vectors[-2000:], truth[-2000:])


def foreign_vectors(path, known, seed, share=None):
    """Only the `known` classes are labelled, 4 rows each. The last 2,000 rows, where known, are the test set."""
    vectors, names = _vectors(path)
    truth = np.where(np.isin(names, known), np.searchsorted(sorted(known), names), FOREIGN)
    native, foreign, test = (np.flatnonzero(truth[:-2000] >= 0), np.flatnonzero(truth[:-2000] < 0), truth[-2000:] >= 0)
    if share:
        native = np.random.default_rng(seed).permutation(native)[: round(len(foreign) * (1 - share) / share)]
    rows = np.concatenate([native, foreign])
    return Problem(
        vectors[rows], truth[rows], hide_labels(truth[rows], 4, seed), vectors[-2000:][test], truth[-2000:][test]
    )


def animals_among_vehicles(path, seed):
    return foreign_vectors(path, ANIMALS, seed, share=0.6)


def some_intents(path, seed):
    intents = np.setdiff1d(_vectors(path)[1], ["oos"])
    return foreign_vectors(path, np.random.default_rng(seed).permutation(intents)[:100], seed)


def _skewed_rows(truth, ratio, common, labels, seed):
    generator = np.random.default_rng(seed)
    classes = generator.permutation(truth.max() + 1)
    sizes = [round(common * ratio) if place < len(classes) // 2 else common for place in range(len(classes))]
    parts = [
        generator.permutation(np.flatnonzero(truth == kind))[: labels + size]
        for kind, size in zip(classes, sizes, strict=True)
    ]
    return np.concatenate(parts)


@cache
def _vectors(path):
    with np.load(path) as archive:
        return archive["X"], archive["y"]
