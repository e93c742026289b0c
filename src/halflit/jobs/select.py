"""From a user's files to the ids of the rows that are worth training on."""

from pathlib import Path

import pandas as pd

from halflit.jobs.sources import Sources
from halflit.progress import Listener
from halflit.recipes import Options
from halflit.report.tables import check_destination, write_table
from halflit.runs import stages


def select(options: Options, sources: Sources, out: Path, *, overwrite: bool, listener: Listener) -> int:
    """Write the chosen ids, and return how many there are."""
    check_destination(out, overwrite, sources.paths)
    dataset, _ = sources.read(listener)
    rows = stages.select(dataset, options, listener)
    write_table(pd.DataFrame({"id": list(map(str, dataset.ids[rows]))}), out)
    return len(rows)
