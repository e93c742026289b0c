"""Guessers of labels for a pool of vectors, and the committee that weighs them by labels which they have not seen."""

from halflit.committee.accuracy import Accuracy
from halflit.committee.consultation import consult
from halflit.committee.members import MEMBERS, Guesser
from halflit.committee.verdict import Verdict

__all__ = ["MEMBERS", "Accuracy", "Guesser", "Verdict", "consult"]
