"""Guessers of labels for a pool of vectors, and the committee that weighs them by labels which they have not seen.

A guesser maps a `Space` and `Folds` to (rows, draws, classes) logits, as if every class were equally likely.
"""

from halflit.guessers.accuracy import Accuracy
from halflit.guessers.committee import Verdict, consult

__all__ = ["Accuracy", "Verdict", "consult"]
