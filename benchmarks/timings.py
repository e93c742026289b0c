"""Seconds for every command and the estimator, for each kind of data, at a small size and at ten times that.

Each cell is a new process, timed from its start. The sizes and STEPS are small, so that the table takes minutes: it
shows what reading, encoding, start-up and the report cost, while training takes longer by default. `fit` embeds with an
empty cache, and the commands after it find the cache filled.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from common import parser, read_split
from own_data import with_few_labels, write_folder
from scale import measure

STEPS, LABELS = 20, 2  # labels a class
KINDS = {  # the data set, its small size, and how it is saved
    "vectors": ("dry_bean", 1000, ".npz"),
    "table": ("adult", 1000, ".csv"),
    "text": ("ag_news", 100, ".csv"),
    "small images": ("mnist", 500, ""),
    "photographs": ("flowers", 20, ""),
    "audio": ("fsdd", 40, ""),
}
COMMANDS = ["fit", "predict", "evaluate", "select", "compare", "estimator"]
ESTIMATOR = f"""
import sys, pandas, halflit
X, y = pandas.read_pickle(sys.argv[1])
halflit.Classifier(steps={STEPS}).fit(X, y).predict(X)
"""


def write(table, path):
    if path.suffix == ".npz":
        np.savez(path, X=table.drop(columns="label").to_numpy(float), y=table["label"].fillna("").to_numpy(str))
    elif path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        write_folder(table, path)


def commands(table, suffix, folder):
    few, full, run = folder / f"few{suffix}", folder / f"full{suffix}", folder / "run"
    write(shown := with_few_labels(table, LABELS, 0), few)
    write(table, full)
    X = shown.drop(columns="label")
    pd.to_pickle((X.to_numpy(float) if suffix == ".npz" else X, shown["label"]), folder / "arguments.pickle")
    trial = ["--methods=auto", "--seeds=1", f"--labels-per-class={LABELS}"]
    lines = {
        "fit": [few, "--out", run, f"--steps={STEPS}"],
        "predict": [run, full, "--out", folder / "predicted.csv"],
        "evaluate": [run, full],
        "select": [few, "--out", folder / "chosen.csv", f"--steps={STEPS}"],
        "compare": [full, "--out", folder / "compared", f"--steps={STEPS}", *trial],
    }
    lines = {name: ["-m", "halflit", name, *arguments] for name, arguments in lines.items()}
    return lines | {"estimator": ["-c", ESTIMATOR, folder / "arguments.pickle"]}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    arguments.add_argument("--factors", nargs="+", type=int, default=[1, 10], help="times the small size")
    arguments.add_argument("--clock", choices=["seconds", "processor_seconds"], default="seconds")
    options = arguments.parse_args()

    def timed(line, env=None):
        return getattr(measure(*line, env=env), options.clock)

    print(f"| Data | Rows | {' | '.join(COMMANDS)} | --help |\n|---{'|--:' * (len(COMMANDS) + 2)}|")
    for kind in options.kinds:
        name, small, suffix = KINDS[kind]
        table = read_split(options.data / name, "train")
        table = table.iloc[
            table.groupby("label").cumcount().clip(upper=2 * LABELS).argsort(kind="stable")
        ]  # all classes
        for rows in (small * factor for factor in options.factors):
            with tempfile.TemporaryDirectory() as folder:
                lines = commands(table[:rows].reset_index(drop=True), suffix, Path(folder))
                env = os.environ | {"HALFLIT_CACHE": f"{folder}/cache"}
                cells = " | ".join(f"{timed(lines[command], env):.1f}" for command in COMMANDS)
            print(f"| {kind} | {rows:,} | {cells} | {timed(['-m', 'halflit', '--help']):.2f} |", flush=True)


if __name__ == "__main__":
    main()
