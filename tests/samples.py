"""Small generated data sets."""

import io

import numpy as np
import pandas as pd
import soundfile
import torch
from PIL import Image
from torch import nn

from halflit import Pool, Schedule, Trainer
from halflit.augment import GaussianNoise
from halflit.progress import Listener
from halflit.support.packing import pack

STRIPES = ("across", "down")


class Notices(Listener):
    def __init__(self):
        self.text = ""

    def notice(self, message):
        self.text += message + "\n"


def blobs(rows=240, classes=3, features=8, labelled=4, seed=0):
    """Vectors, their true classes, and the same with all but `labelled` of each class hidden."""
    truth = np.arange(rows) % classes
    X = np.random.default_rng(seed).normal(size=(rows, features)) + 5 * np.eye(classes, features)[truth]
    return X.astype(np.float32), truth, np.where(np.arange(rows) < labelled * classes, truth, -1)


def stripes(rows=40, side=12, seed=0):
    """Grey images of stripes that run across (class 0) or down (class 1)."""
    truth = np.arange(rows) % 2
    pattern = np.tile(np.arange(side) // 2 % 2 * 180, (side, 1))
    noise = np.random.default_rng(seed).integers(60, size=(rows, side, side))
    return (np.stack([pattern.T, pattern])[truth] + noise).astype(np.uint8), truth


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def write_folder(folder, rows=40, labelled=8):
    for row, (image, label) in enumerate(zip(*stripes(rows), strict=True)):
        path = folder / (STRIPES[label] if row < labelled else "unlabelled") / f"{row:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(image))
    return folder


def image_table(rows=40, labelled=8):
    images, truth = stripes(rows)
    labels = [STRIPES[label] if row < labelled else None for row, label in enumerate(truth)]
    return pd.DataFrame({"image": [{"bytes": encoded(image), "path": None} for image in images], "label": labels})


WORDS = {"bad": ["awful", "broken", "late", "rude"], "good": ["great", "lovely", "quick", "kind"]}


def reviews(rows=40, labelled=8):
    generator, truth = np.random.default_rng(0), [list(WORDS)[row % 2] for row in range(rows)]
    texts = [
        "the shop was " + " and ".join(generator.choice(WORDS[name], 3 + row % 3)) for row, name in enumerate(truth)
    ]
    return pd.DataFrame({"text": texts, "label": truth[:labelled] + [None] * (rows - labelled)})


def mixed_table(rows=60, labelled=12):
    """Even rows are of the class `no`."""
    generator, odd = np.random.default_rng(0), np.arange(rows) % 2
    return pd.DataFrame(
        {
            "id": [f"{row:03}" for row in range(rows)],
            "income": (generator.normal(2000, 200, rows) + 3000 * odd).round(2),
            "visits": generator.poisson(2 + 9 * odd),
            "city": np.array(["Köln", "São Paulo"])[odd],
            "joined": (pd.Timestamp("2023-01-01") + pd.to_timedelta(generator.integers(400, size=rows), "D")).date,
            "label": [["no", "yes"][kind] if row < labelled else None for row, kind in enumerate(odd)],
        }
    )


def tone(hertz, seconds=0.3, rate=8000, channels=1, kind="WAV"):
    buffer, samples = io.BytesIO(), 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate)) / rate)
    soundfile.write(buffer, np.tile(samples[:, None], channels), rate, format=kind)
    return buffer.getvalue()


def write_sounds(folder, rows=24, labelled=8):
    """Even rows are low. Rates, lengths and channels are mixed."""
    for row in range(rows):
        path = folder / (("low", "high")[row % 2] if row < labelled else "unlabelled") / f"{row:03}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        form = 0.2 + row % 5 / 10, (8000, 16000, 44100)[row % 3], 1 + row // 2 % 2
        path.write_bytes(tone((300, 2500)[row % 2] + 3 * row, *form))
    return folder


def small_network(features=8, classes=3, dropout=0.0):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(features, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Dropout(dropout), nn.Linear(16, classes)
    )


def small_trainer(method=None, selector=None, steps=20, X=None, network=None, schedule=None, **options):
    rows, _, labels = blobs()
    return Trainer(
        network or small_network(),
        Pool(rows if X is None else X, weak=GaussianNoise(noise=0.2), strong=GaussianNoise(noise=0.4)),
        labels,
        method=method,
        selector=selector,
        schedule=schedule or Schedule(steps=steps, batch_size=12, unlabelled_batch_size=24, precision="fp32"),
        device="cpu",
        **options,
    )


def same_weights(first, second):
    return pack(first.state_dict()) == pack(second.state_dict())
