"""`halflit fit` on MNIST with 10 labels a class, timed from process start, against `supervised` at equal steps."""

import json
import subprocess
import sys
import time

from common import parser, read_split, spread
from halflit.data.labels import hide_labels

RUNS = {
    "defaults": [],
    "supervised": ["--method", "supervised"],
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    options = arguments.parse_args()
    folder = options.out / "main-job"
    folder.mkdir(parents=True, exist_ok=True)
    train = read_split(options.data / "mnist", "train")
    for seed in range(options.seeds):
        shown = hide_labels(train["label"].astype(int).to_numpy(), 10, seed) >= 0
        train.assign(label=train["label"].where(shown)).to_parquet(folder / f"draw-{seed}.parquet")

    print("| Run | Steps | Test error, % | Seconds | Slowest | Of which selection |\n|---|---|---|---|---|---|")
    for name in options.runs:
        errors, seconds, selection = [], [], []
        for seed in range(options.seeds):
            command = [sys.executable, "-m", "halflit", "fit", folder / f"draw-{seed}.parquet", *RUNS[name]]
            command += ["--seed", str(seed), "--test", options.data / "mnist" / "test.parquet"]
            started = time.perf_counter()
            subprocess.run([*command, "--out", folder / "run", "--overwrite"], check=True, stdout=sys.stderr)
            seconds.append(time.perf_counter() - started)
            summary = json.loads((folder / "run" / "summary.json").read_text())
            errors.append(100 * (1 - summary["test"]["accuracy"]))
            selection.append(summary["seconds"]["of_which_selection"])
        cells = [summary["settings"]["steps"], spread(errors), spread(seconds, 0), f"{max(seconds):.0f}"]
        print("|", " | ".join(map(str, [name, *cells, spread(selection, 0)])), "|", flush=True)


if __name__ == "__main__":
    main()
