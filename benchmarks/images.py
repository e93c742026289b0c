"""Small images and spectrograms to learn from scratch. Each function gives a `Problem` for a seed.

With `tuning`, training rows that the problem leaves out stand in for the test set.
"""

import io
from functools import cache

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from common import read_split
from halflit.data.labels import hide_labels
from pools import ANIMALS, FOREIGN, Problem

TUNING_ROWS = 5000


@cache
def _split(data, folder, name, split):
    """Inputs and class names. Decoded images are kept in `folder`."""
    if name == "digits":  # every fourth row is for testing
        digits = load_digits()
        rows = (np.arange(len(digits.target)) % 4 == 0) == (split == "test")
        return (digits.images[rows] * (255 / 16)).round().astype(np.uint8), digits.target[rows]
    if name == "cifar10-grey":
        images, names = _split(data, folder, "cifar10", split)
        return (images @ np.float32([0.299, 0.587, 0.114])).round().astype(np.uint8), names
    if name == "fsdd":
        table = read_split(data / name, split)
        return table["audio"].to_numpy(), table["label"].to_numpy(str)
    if not (path := folder / f"{name}-{split}.npz").exists():
        table = read_split(data / name, split)
        images = (Image.open(io.BytesIO(cell["bytes"])) for cell in table["image"])
        images = [image.convert("RGB").resize((32, 32)) if name == "flowers" else image for image in images]
        np.savez(path, images=np.stack(images), names=table["label"].to_numpy(str))
    with np.load(path) as archive:
        return archive["images"], archive["names"]


def splits(options, name):
    (inputs, names), test = (_split(options.data, options.out, name, split) for split in ("train", "test"))
    if options.tuning:
        spared = min(TUNING_ROWS, len(names) // 4)
        return (inputs[:-spared], names[:-spared]), (inputs[-spared:], names[-spared:])
    return (inputs, names), test


def clean(options, seed, name, labels_per_class):
    (inputs, names), (test_inputs, test_names) = splits(options, name)
    classes, truth = np.unique(names, return_inverse=True)
    shown = hide_labels(truth, int(labels_per_class), seed)
    return Problem(inputs, truth, shown, test_inputs, classes.searchsorted(test_names))


def foreign(options, seed, share, pool=20_000, labels_per_class=400):
    """The RETRIEVE paper's protocol: six animals with 2,400 labels, and vehicles as `share` of the pool."""
    (images, names), (test_images, test_names) = splits(options, "cifar10")
    truth = np.where(np.isin(names, ANIMALS), np.searchsorted(ANIMALS, names), FOREIGN)
    order, vehicles = np.random.default_rng(seed).permutation(len(truth)), round(float(share) * pool)
    animals = order[truth[order] >= 0][: pool - vehicles + labels_per_class * len(ANIMALS)]
    rows, known = np.concatenate([animals, order[truth[order] < 0][:vehicles]]), np.isin(test_names, ANIMALS)
    shown = hide_labels(truth[rows], labels_per_class, seed)
    return Problem(images[rows], truth[rows], shown, test_images[known], np.searchsorted(ANIMALS, test_names[known]))


def imbalanced(options, seed, ratio, pool=20_000, labels=2400):
    """Its other protocol: five classes, drawn by the seed, are cut to `ratio` among the labels and in the pool."""
    whole, generator = clean(options, seed, "cifar10", 1), np.random.default_rng(seed)
    shares = generator.permutation([float(ratio)] * 5 + [1] * 5) / (5 + 5 * float(ratio))
    rows, shown = [], []
    for kind, share in enumerate(shares):
        own = generator.permutation(np.flatnonzero(whole.truth == kind))[: round(share * (labels + pool))]
        rows.append(own)
        shown.append(np.where(np.arange(len(own)) < round(share * labels), kind, -1))
    rows = np.concatenate(rows)
    return whole._replace(inputs=whole.inputs[rows], truth=whole.truth[rows], shown=np.concatenate(shown))


def skewed(options, seed, name, ratio, labels_per_class=10, common=3000):
    """Even labels, and a pool in which every other class is cut to `ratio`."""
    whole = clean(options, seed, name, labels_per_class)
    sizes = np.where(whole.truth % 2, common, common * float(ratio)) / np.bincount(whole.truth)[whole.truth]
    rows = (whole.shown >= 0) | (np.random.default_rng(seed).random(len(sizes)) < sizes)
    return whole._replace(inputs=whole.inputs[rows], truth=whole.truth[rows], shown=whole.shown[rows])


PROBLEMS = {problem.__name__: problem for problem in (clean, foreign, imbalanced, skewed)}
