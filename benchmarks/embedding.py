"""Embedding speed beside the usual route, with the models loaded and the cache empty."""

import io
import os
import tempfile
import time

import numpy as np
import torch
from PIL import Image

from common import read_split, run_suites, spread
from halflit.data import File
from halflit.encoders.pretrained import Embedder, Snapshot, defaults
from halflit.progress import SILENT
from halflit.support.hardware import has_native_bf16
from halflit.support.randomness import CPU


def text(options):
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(defaults.ENGLISH, device="cpu")
    for name, rows in (("banking77", 1500), ("ag_news", 500)):
        texts = read_split(options.data / name, "test")["text"].drop_duplicates()[:rows].tolist()
        race(options, name, texts, peer.encode, Embedder(Snapshot.find(defaults.ENGLISH), "text"))


def images(options):
    from transformers import AutoImageProcessor, AutoModel

    processor, model = AutoImageProcessor.from_pretrained(defaults.PHOTOS), AutoModel.from_pretrained(defaults.PHOTOS)

    @torch.inference_mode()
    def peer(files):
        batches = (
            [Image.open(io.BytesIO(file.content)) for file in files[at : at + 32]] for at in range(0, len(files), 32)
        )
        return torch.cat([model(**processor(batch, return_tensors="pt")).pooler_output for batch in batches]).numpy()

    small = [cell["bytes"] for cell in read_split(options.data / "flowers", "test")["image"][:32]]
    for name, contents in (("flowers", small), ("flowers at 12 megapixels", list(map(enlarged, small[:16])))):
        files = [File("", content) for content in contents]
        race(options, name, files, peer, Embedder(Snapshot.find(defaults.PHOTOS), "image"))


def enlarged(content):
    buffer = io.BytesIO()
    Image.open(io.BytesIO(content)).resize((4000, 3000), Image.Resampling.BICUBIC).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def race(options, name, items, peer, embedder):
    def ours(items, embedder=embedder):
        with tempfile.TemporaryDirectory() as os.environ["HALFLIT_CACHE"]:
            return embedder.embed(items, CPU, SILENT)[0]

    def timed(embed):
        started = time.perf_counter()
        return embed(items), time.perf_counter() - started

    def least_cosine(vectors):
        reference = expected[: len(vectors)]
        return f"{((vectors * reference).sum(1) / np.linalg.norm(reference, axis=1)).min():.5f}"

    peer(items[:2]), ours(items[:2])
    ratios = []
    for _ in range(options.seeds):
        (expected, usual), (vectors, seconds) = timed(peer), timed(ours)
        ratios.append(usual / seconds)
    print(f"{name}: {len(items) / seconds:.1f} a second, {spread(ratios)} times the usual route's speed", flush=True)
    print(f"  least cosine {least_cosine(vectors)}, in {'bf16' if has_native_bf16(CPU) else 'fp32'}")
    if not has_native_bf16(CPU):
        emulated = Embedder(embedder.checkpoint, embedder.medium, precision="bf16")
        print(
            f"  least cosine {least_cosine(ours(items[: len(items) // 16 + 2], emulated))} in emulated bf16, on a few"
        )


if __name__ == "__main__":
    run_suites(__doc__, [text, images])
