"""A fit as a line of stages, and what it leaves: the run, the model and checkpoints."""

from halflit.runs.model import Model, Predictions
from halflit.runs.run import Run

__all__ = ["Model", "Predictions", "Run"]
