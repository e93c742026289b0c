"""What the benchmarks share. DATA is a folder with one subfolder a data set; docs/benchmarks.md describes it."""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, metavar="DATA", help="the folder of data sets")
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--out", type=Path, default=Path("runs"), help="for results and prepared data")
    return arguments


def read_split(folder, split):
    return pd.concat(map(pd.read_parquet, sorted(folder.glob(f"{split}*.parquet"))), ignore_index=True)


def run_suites(description, suites):
    """A command line with one choice for each function in `suites`."""
    by_name = {suite.__name__: suite for suite in suites}
    arguments = parser(description)
    arguments.add_argument("suites", nargs="+", choices=by_name)
    arguments.add_argument("--jobs", type=int, default=2, help="runs at a time, sharing the cores")
    options = arguments.parse_args()
    for name in options.suites:
        by_name[name](options)


def compare(options, name, data, methods, selectors=("all",), *, labels_per_class, **flags):
    """Print the table of `halflit compare`, and return its results. Finished runs of `name` are not repeated."""
    out = options.out / name
    flags |= {"methods": ",".join(methods), "selectors": ",".join(selectors), "labels_per_class": labels_per_class}
    flags |= {"seeds": options.seeds, "jobs": options.jobs, "out": out}
    arguments = [f"--{flag.replace('_', '-')}={value}" for flag, values in flags.items() for value in np.ravel(values)]
    print(f"\n{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", "halflit", "compare", data, *arguments], check=True)
    return pd.read_csv(out / "results.csv")


def spread(values, digits=2):
    """Mean and sample standard deviation."""
    deviation = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{deviation}"
