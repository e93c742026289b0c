"""The training loop and what feeds it."""

from halflit.training.pool import NeighbourPool, Pool
from halflit.training.schedule import Schedule
from halflit.training.subset import Round
from halflit.training.trainer import Progress, Trainer

__all__ = ["NeighbourPool", "Pool", "Progress", "Round", "Schedule", "Trainer"]
