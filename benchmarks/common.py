"""What the benchmarks share. DATA is a folder with one subfolder a data set; docs/benchmarks.md describes it."""

import argparse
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


def spread(values, digits=2):
    """Mean and sample standard deviation."""
    deviation = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{deviation}"
