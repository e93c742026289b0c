"""A comparison's table and plot."""

from pathlib import Path

import numpy as np
import pandas as pd

from halflit.report.tables import write_table
from halflit.support.files import replacing

ENTRANT = ["method", "selector"]
MEASURES = ["steps", "error", "balanced_error", "seconds", "selection_seconds"]


def write_comparison(folder: Path, results: pd.DataFrame, scored_on: str) -> str:
    """`results` has a line for each run. Returns the table, as Markdown."""
    write_table(results[[*ENTRANT, "seed", *MEASURES]].round(4), folder / "results.csv")
    table = _markdown(results, scored_on)
    with replacing(folder / "table.md") as scratch:
        scratch.write_text(table + "\n", encoding="utf-8")
    with replacing(folder / "error-against-time.png") as scratch:
        _plot(results, scratch)
    return table


def mean_and_spread(values: pd.Series, digits: int = 2) -> str:
    return f"{values.mean():.{digits}f}" + (f" ± {values.std():.{digits}f}" if len(values) > 1 else "")


def _markdown(results: pd.DataFrame, scored_on: str) -> str:
    lines = [["Method", "Selector", "Steps", "Error, %", "Balanced error, %", "Seconds", "Of which selection"]]
    for entrant, runs in results.groupby(ENTRANT, sort=False):
        errors = [mean_and_spread(runs[name]) for name in ("error", "balanced_error")]
        seconds = [f"{runs[name].mean():.1f}" for name in ("seconds", "selection_seconds")]
        lines.append([*entrant, f"{runs['steps'].iloc[0]:,}", *errors, *seconds])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    table = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
    return (
        f"{table}\n\nError on {scored_on}: mean ± standard deviation over {results['seed'].nunique()} draws of labels."
    )


def _plot(results: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="Seconds of training, with selection", ylabel="Error on hidden rows, %")
    for number, (entrant, runs) in enumerate(results.groupby(ENTRANT, sort=False)):
        seconds, errors = np.array(runs["curve"].tolist()).transpose(2, 0, 1)
        marker = "osD^v"[number // 10 % 5]  # the colours repeat after ten
        (line,) = axes.plot(seconds.mean(0), errors.mean(0), marker=marker, markersize=4, label=" + ".join(entrant))
        axes.fill_between(seconds.mean(0), errors.min(0), errors.max(0), color=line.get_color(), alpha=0.1, linewidth=0)
    axes.set(xlim=(0, None), ylim=(0, None), title="Mean and range over the draws")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=130)
