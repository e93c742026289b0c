"""Large pools, on generated data: seconds from process start, peak memory and accuracy. For Linux."""

import argparse
import io
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

WIDTH, CLASSES, LABELS, LATENT = 384, 10, 100, 24
CAP = 4 << 30  # bytes of writable memory in each process, for the images
FORMS = {"npz": ".npz", "list": ".parquet", "wide": ".parquet", "memmap": ".npy", "images": ""}
FIT_MEMMAP = """
import sys, numpy as np, halflit
model = halflit.Classifier().fit(np.load(sys.argv[1], mmap_mode="r"), np.load(sys.argv[2]))
np.save(sys.argv[3], model.transduction_)
"""


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float  # the peak resident size, which counts the pages of mapped files too


def measure(*arguments, cap=None, env=None):
    """Of a new Python process. Its peak starts at this one's size, so the caller keeps data in other processes."""
    started = time.perf_counter()
    limit = cap and (lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)))
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=log, stderr=log, preexec_fn=limit, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def apart(function, *arguments):
    with ProcessPoolExecutor(1) as process:
        return process.submit(function, *arguments).result()


def truth_of(rows):
    import numpy as np

    return np.arange(rows) % CLASSES


def write_vectors(form, rows, path):
    """Overlapping classes near a subspace, as embeddings are. A smaller set is the start of a larger one."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random, truth = np.random.default_rng(0), truth_of(rows)
    centres, axes = 0.8 * random.normal(size=(CLASSES, LATENT)), random.normal(size=(LATENT, WIDTH))
    X, y = np.empty((rows, WIDTH), np.float32), np.where(np.arange(rows) < LABELS, truth, -1)
    for start in range(0, rows, 10_000):
        latent = centres[truth[start : start + 10_000]]
        latent = latent + random.normal(size=latent.shape)
        X[start : start + 10_000] = latent @ axes + 2 * random.standard_normal((len(latent), WIDTH), np.float32)
    if form == "npz":
        np.savez(path, X=X, y=y)
    elif form == "memmap":
        np.save(path, X)
        np.save(path.with_name("y.npy"), y)
    else:
        lists = {"vector": pa.ListArray.from_arrays(np.arange(rows + 1) * WIDTH, X.ravel())}
        columns = lists if form == "list" else {f"x{number}": X[:, number] for number in range(WIDTH)}
        pq.write_table(pa.table(columns | {"label": pa.array(y, mask=y < 0)}), path, use_dictionary=False)
    return X.nbytes


def write_images(_, rows, folder):
    """Colour JPEGs of 64 pixels a side: a blotchy pattern for each class, under noise."""
    import numpy as np
    from PIL import Image

    random = np.random.default_rng(0)
    patterns = random.uniform(64, 192, (CLASSES, 8, 8, 3))
    for row, number in enumerate(truth_of(rows)):
        pixels = (patterns[number] + random.normal(0, 60, (8, 8, 3))).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).resize((64, 64)).save(content := io.BytesIO(), "jpeg")
        path = folder / (str(number) if row < LABELS else "unlabelled") / f"{row:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())
    return rows * 64 * 64 * 3


def accuracy(path, rows):
    import numpy as np
    import pandas as pd

    guessed = np.load(path)[LABELS:] if path.suffix == ".npy" else pd.read_csv(path)["label"]
    return float(np.mean(guessed == truth_of(rows)[LABELS:]))


def run(form, rows, folder, image_options):
    data, out, images = folder / f"data{FORMS[form]}", folder / "run", form == "images"
    size = apart(write_images if images else write_vectors, form, rows, data) / 1e9
    if form == "memmap":
        costs = {"Classifier.fit": measure("-c", FIT_MEMMAP, data, folder / "y.npy", guesses := folder / "guesses.npy")}
    else:
        cap, options, guesses = CAP if images else None, image_options if images else [], out / "predictions.csv"
        costs = {
            "fit": measure("-m", "halflit", "fit", data, "--out", out, *options, cap=cap),
            "predict": measure("-m", "halflit", "predict", out, data, "--out", folder / "new.csv", cap=cap),
        }
    right = apart(accuracy, guesses, rows)
    for command, (seconds, processor, peak) in costs.items():
        cells = f"{seconds:.0f} | {processor:.0f} | {size:.2f} | {peak:.2f} | {right:.2%}"
        print(f"| {form} | {rows:,} | {command} | {cells} |", flush=True)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    arguments.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000], help="of vectors")
    arguments.add_argument("--images", type=int, default=100_000)
    arguments.add_argument("--image-encoder", default="none")
    arguments.add_argument("--image-steps", type=int, help="memory does not depend on them")
    options = arguments.parse_args()
    steps = [f"--steps={options.image_steps}"] if options.image_steps else []
    print("| Form | Rows | Command | Seconds | CPU seconds | Data, GB | Peak, GB | Accuracy of the model |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    for form in options.forms:
        for rows in [options.images] if form == "images" else options.rows:
            with tempfile.TemporaryDirectory() as folder:
                run(form, rows, Path(folder), [f"--encoder={options.image_encoder}", *steps])


if __name__ == "__main__":
    main()
