"""From a user's files to the ids of the rows that are worth training on."""

from pathlib import Path

import pandas as pd

from halflit.classifier import Classifier
from halflit.jobs.sources import Sources
from halflit.progress import Listener
from halflit.report.tables import check_destination, write_table


def select(classifier: Classifier, sources: Sources, out: Path, *, overwrite: bool, listener: Listener) -> int:
    """Write the chosen ids, and return how many there are."""
    check_destination(out, None, overwrite, sources.paths)  # a list of ids could be anyone's
    splits = sources.read(listener)
    examples = splits.training
    rows = classifier.select(examples.inputs, examples.labels, validation=splits.validation_pair, listener=listener)
    write_table(pd.DataFrame({"id": list(map(str, examples.ids[rows]))}), out)
    return len(rows)
