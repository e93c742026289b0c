"""Turn data sets into frozen vectors, once, as OUT/vectors/NAME.npz. The other benchmarks call this as needed."""

import io

import numpy as np
import pandas as pd
import torch
from PIL import Image

from common import parser, read_split

ROWS = 10_000
IMAGE_SIDE = 112
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def vectors_file(options, name):
    """The first 10,000 training rows. Embeddings have unit length; tables a mean squared row norm of 1."""
    path = options.out / "vectors" / f"{name}.npz"
    if not path.exists():
        table = read_split(options.data / name, "train")[:ROWS]
        labels = table.pop("label").to_numpy(str)
        if "image" in table:
            vectors = embed_images(table["image"].tolist())
        elif "text" in table:
            vectors = embed_texts(table["text"].tolist())
        else:
            vectors = encode_table(table)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, X=vectors, y=labels)
    return path


@torch.inference_mode()
def embed_images(cells):
    from transformers import AutoModel

    model, parts = AutoModel.from_pretrained("facebook/dinov2-small"), []
    for start in range(0, len(cells), 32):
        images = (Image.open(io.BytesIO(cell["bytes"])).convert("RGB") for cell in cells[start : start + 32])
        pixels = np.stack([image.resize((IMAGE_SIDE, IMAGE_SIDE), Image.Resampling.BICUBIC) for image in images])
        pixels = torch.tensor((pixels / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION).float().permute(0, 3, 1, 2)
        parts.append(model(pixel_values=pixels).pooler_output)
    return torch.nn.functional.normalize(torch.cat(parts)).numpy()


@torch.inference_mode()
def embed_texts(texts):
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokeniser, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    vectors = torch.empty(len(texts), model.config.hidden_size)
    lengths = torch.tensor([len(tokens) for tokens in tokeniser(texts)["input_ids"]])
    for rows in lengths.argsort().split(64):
        batch = tokeniser(
            [texts[row] for row in rows], padding=True, truncation=True, max_length=128, return_tensors="pt"
        )
        vectors[rows] = (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
    return torch.nn.functional.normalize(vectors).numpy()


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
