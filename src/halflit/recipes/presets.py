"""Defaults for each regime, where they differ from those of the classes.

The classes' own defaults suit small images trained end to end on a short schedule. In each table, `*` holds for every
method.
"""

from dataclasses import dataclass
from typing import Any, Literal

from halflit.augment import RandAugment
from halflit.committee.consultation import MOST_LABELS
from halflit.errors import InputError
from halflit.methods import AnchoredMixMatch, Committee
from halflit.networks import Regime
from halflit.recipes.papers import PAPERS
from halflit.support.settings import Settings

Table = dict[str, dict[str, Any]]

_COMMITTEES = ("committee", "poisson", "label-spreading")
# Their guesses are fixed and allow for rare classes, so the selector `auto` need only screen the pool beforehand.
AUTO_SELECTOR: Table = {name: {"rounds": 0} for name in _COMMITTEES}
_MIXMATCH = {"distance": "cross-entropy", "weight": 2.0, "temperature": 0.5, "alignment": 0.5}
_STUDENT = {"steps": 400, "learning_rate": 0.01, "weight_decay": 0.05, "batch_size": 32, "unlabelled_batch_size": 384}
_STUDENT |= {"width": 256, "noise": 0.2, "pull": 0.0}
VECTORS: Table = {
    "*": {"learning_rate": 0.003, "batch_size": 64, "unlabelled_batch_size": 128, "weight_decay": 1.0, "noise": 0.3},
    "pi-model": {"weight": 2.0},
    "vat": {"epsilon": 0.1, "entropy_weight": 0.5},
    **dict.fromkeys(_COMMITTEES, _STUDENT),
    "ict": {"weight": 10.0, "alpha": 0.1},
    **dict.fromkeys(("mixmatch", "anchored-mixmatch", "fast-mixmatch"), _MIXMATCH),
}
_TUNED: Table = {
    "*": {"learning_rate": 5e-5, "batch_size": 8, "unlabelled_batch_size": 8, "weight_decay": 0.01, "warm_up": 0.1}
    | {"rounds": 1, "mirror": True},
    "pi-model": {"weight": 2.0},
    "vat": {"epsilon": 0.1},
    "ict": {"weight": 10.0},
    **dict.fromkeys(("mixmatch", "anchored-mixmatch", "fast-mixmatch"), _MIXMATCH | {"weight": 1.0, "views": 1}),
}
_PIXELS: Table = {
    "anchored-mixmatch": {"unlabelled_batch_size": 48, "learning_rate": 0.012, "weight_decay": 0.15}
    | {"operations": 0, "width": 32}
}
DEFAULTS: dict[Regime, Table] = {
    "vectors": VECTORS,
    "pixels": _PIXELS,
    "sounds": {},
    "tokens": _TUNED,
    "photos": _TUNED,
}
NETWORKS = {
    "vectors": "mlp",
    "pixels": "whitened-cnn",
    "sounds": "whitened-cnn",
    "tokens": "linear",
    "photos": "linear",
}
# Rows a step, and the fewest steps. That is about five passes over the pool, within what is needed to converge.
PACES = {"vectors": (25, 500), "pixels": (6, 2000), "sounds": (6, 2000), "tokens": (50, 300), "photos": (50, 200)}
MOST_STEPS = 7500  # what a laptop can bear
MEMORISING_PASSES = 100  # over the labelled rows
STEP_SHARES = {("pixels", "anchored-mixmatch"): 0.5}  # its steps are larger, and its network wider
FEW_LABELS, FEW_A_CLASS = 300, 12  # beyond both, the network can learn finer boundaries than a committee draws


def _grown(student: dict[str, Any], plenty: float, labels: int) -> dict[str, Any]:
    """With `plenty` times more labels than a few, the network is larger, trains longer, and heeds guesses less."""
    return {
        "steps": round(student["steps"] * min(plenty**0.65, 15)),
        "batch_size": round(student["batch_size"] * min(plenty, 8)),
        "unlabelled_batch_size": round(student["unlabelled_batch_size"] / min(plenty**0.5, 3)),
        "depth": 1 + (plenty >= 2) + (plenty >= 8),
        "noise": round(student["noise"] / plenty**0.5, 3),
        "weight": round(
            Committee.weight * min(MOST_LABELS / 2 / labels, 1) ** 2, 3
        ),  # the guessers see only so many labels
        "hold_out": 0.1 if plenty >= 4 else 0.0,
    }


@dataclass(frozen=True, kw_only=True)
class Preset(Settings):
    preset: Literal["default", "paper"] = "default"  # paper: the authors' settings for CIFAR-10

    def values(self, method: str, *, regime: Regime, rows: int, labels: int, classes: int) -> dict[str, Any]:
        if self.preset == "paper" and regime != "pixels":
            raise InputError("The preset 'paper' is for images from scratch. Its weights collapse on vectors.")
        table = PAPERS if self.preset == "paper" else DEFAULTS[regime]
        rows_a_step, fewest = PACES[regime]
        steps = round(min(max(rows // rows_a_step, fewest), MOST_STEPS) * STEP_SHARES.get((regime, method), 1))
        values = {"steps": steps} | table.get("*", {}) | table.get(method, {})
        plenty = labels / max(FEW_LABELS, FEW_A_CLASS * classes)
        return values | _grown(values, plenty, labels) if values.items() >= _STUDENT.items() and plenty > 1 else values

    def eased(self, method: str, *, regime: Regime, passes: float) -> dict[str, float]:
        """Mixup and cutout keep labels from being memorised. With few `passes` over them, they only slow learning."""
        if (self.preset, regime, method) != ("default", "pixels", "anchored-mixmatch"):
            return {}
        share = min(passes / MEMORISING_PASSES, 1)
        return {"alpha": share * AnchoredMixMatch.alpha, "cutout": share * RandAugment.cutout}

    def network(self, regime: Regime) -> str:
        return "wrn-28-2" if self.preset == "paper" else NETWORKS[regime]
