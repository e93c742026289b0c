"""Turn data sets into frozen vectors, once, as OUT/vectors/NAME.npz. The other benchmarks call this as needed."""

import io

import numpy as np
import pandas as pd
import torch
from PIL import Image

from common import parser, read_split
from halflit.data import File
from halflit.encoders.pretrained import Embedder, Snapshot, defaults
from halflit.progress import SILENT
from halflit.support.randomness import CPU

ROWS = 10_000
TOKENS, SMALL_SIDE = 128, 112


def vectors_file(options, name):
    """The first 10,000 training rows. Embeddings have unit length; tables a mean squared row norm of 1."""
    path = options.out / "vectors" / f"{name}.npz"
    if not path.exists():
        table = read_split(options.data / name, "train")[:ROWS]
        labels = table.pop("label").to_numpy(str)
        if "image" in table:
            vectors = embed_images([cell["bytes"] for cell in table["image"]])
        elif "text" in table:
            embedder = Embedder(Snapshot.find(defaults.ENGLISH), "text", TOKENS, "fp32")
            vectors = embedder.embed(table["text"].tolist(), CPU, SILENT)[0]
        else:
            vectors = encode_table(table)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, X=vectors, y=labels)
    return path


@torch.inference_mode()
def embed_images(contents):
    """Photographs as halflit reads them; thumbnails enlarged to 112 pixels, without the model's crop."""
    embedder = Embedder(Snapshot.find(defaults.PHOTOS), "image", precision="fp32")
    if max(Image.open(io.BytesIO(contents[0])).size) > SMALL_SIDE:
        return embedder.embed([File("", content) for content in contents], CPU, SILENT)[0]
    tower, parts = embedder.new_tower(), []
    for start in range(0, len(contents), 32):
        images = (Image.open(io.BytesIO(content)).convert("RGB") for content in contents[start : start + 32])
        pixels = np.stack([image.resize((SMALL_SIDE, SMALL_SIDE), Image.Resampling.BICUBIC) for image in images])
        parts.append(tower(torch.tensor(pixels).permute(0, 3, 1, 2) / 255))
    return torch.nn.functional.normalize(torch.cat(parts)).numpy()


def encode_table(table):
    numbers = table.select_dtypes("number")
    table[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    vectors = pd.get_dummies(table).to_numpy(np.float32)
    return vectors / np.sqrt(np.square(vectors).sum(1).mean())


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="+")
    options = arguments.parse_args()
    for name in options.names:
        print(vectors_file(options, name))
