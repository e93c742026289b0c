"""A finished fit. docs/formats.md describes how its folder holds it."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from halflit.analysis.estimate import Assessment
from halflit.analysis.foreign import Foreign
from halflit.analysis.sample import Sample
from halflit.committee import Accuracy
from halflit.data.frames import objects
from halflit.errors import InputError
from halflit.runs.model import Model

FORMAT = 1
MODEL, SUMMARY, ROWS = "model", "summary.json", "rows.npz"


@dataclass(frozen=True, eq=False)
class Run:
    """Rows are numbered as in the data set."""

    model: Model
    ids: np.ndarray
    labels: np.ndarray  # each row's given class number, or -1
    probabilities: np.ndarray  # (rows, classes); uniform where a row is unreadable
    unreadable: dict[int, str]  # by row number: the file's name and the reason
    assessment: Assessment
    foreign: Foreign
    sample: Sample
    trained: np.ndarray  # a hash of each labelled row, so that no score counts it
    summary: dict[str, Any]

    def __post_init__(self) -> None:
        derived = self.predicted, self.confidence, self.pool, self.is_foreign
        for array in (self.ids, self.labels, self.probabilities, *self.foreign[:2], *self.sample, *derived):
            array.flags.writeable = False

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """From the --out folder of `halflit fit`."""
        folder = Path(folder)
        if not (folder / ROWS).is_file() or not (folder / SUMMARY).is_file():
            raise InputError(f"{folder} holds no finished run of halflit 0.4 or later. Classifier.load opens a model.")
        try:
            with np.load(folder / ROWS) as stored:
                parts = {name: stored[name] for name in stored}
            record, summary = json.loads(parts["halflit"].tobytes()), json.loads((folder / SUMMARY).read_bytes())
            if record["format"] > FORMAT:
                raise InputError(f"it has format {record['format']}, and this halflit reads up to {FORMAT}. Upgrade.")
            accuracy, labelled_only = (ends and Accuracy(*ends) for ends in record["estimates"])
            checks = parts["checked"], parts["held_out"], summary["guessers"], parts.get("shares")
            return cls(
                *(Model.load(folder), objects(record["ids"]), parts["labels"], parts["probabilities"].astype(float)),
                dict(record["unreadable"]),
                Assessment(accuracy, labelled_only, summary["accuracy"]["basis"], *checks),
                Foreign(parts["foreign_rows"], parts["foreign_scores"], summary["diagnostics"]["foreign_rows"]),
                Sample(parts["sample_rows"], parts["sample_features"]),
                parts["trained"],
                summary,
            )
        except (BadZipFile, EOFError, ValueError, LookupError, TypeError) as error:
            reason = error if isinstance(error, InputError) else f"its files are damaged ({error!r:.200})."
            raise InputError(f"The run in {folder} cannot be opened: {reason}") from error

    def write_rows(self, path: Path) -> None:
        """All that the model and the summary do not hold."""
        found, foreign = self.assessment, self.foreign
        record = {"format": FORMAT, "ids": self.ids.tolist(), "unreadable": list(self.unreadable.items())}
        parts: dict[str, Any] = {
            "halflit": np.frombuffer(json.dumps(record | {"estimates": found[:2]}).encode(), np.uint8),
            **{"labels": self.labels, "probabilities": self.probabilities.astype(np.float32)},
            **{"checked": found.checked, "held_out": found.held_out, "shares": found.shares},
            **{"foreign_rows": foreign.rows, "foreign_scores": foreign.scores},
            **{"sample_rows": self.sample.rows, "sample_features": self.sample.features, "trained": self.trained},
        }
        np.savez(path, **{name: part for name, part in parts.items() if part is not None})

    @cached_property
    def names(self) -> list[str]:
        """Of the classes."""
        return list(map(str, self.model.classes))

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(1)

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.labels)), self.predicted]

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.labels >= 0)

    @cached_property
    def pool(self) -> np.ndarray:
        """The readable unlabelled rows."""
        return np.sort(self.foreign.rows)

    @cached_property
    def is_foreign(self) -> np.ndarray:
        return np.isin(np.arange(len(self.labels)), self.foreign.rows[: self.foreign.flagged])


def trained_on(folder: Path) -> np.ndarray:
    """`Run.trained` alone, from a run's folder or its model's. It is empty for a model that has no run beside it."""
    for path in (folder / ROWS, *([folder.parent / ROWS] if folder.name == MODEL else [])):
        with suppress(OSError, BadZipFile, EOFError, ValueError, LookupError), np.load(path) as stored:
            return stored["trained"]
    return np.zeros(0, "<u8")
