"""The defaults of `whitened-cnn`. They follow from a run's length, its number of labels, and the mirror."""

import math
from collections.abc import Mapping
from typing import Any

from halflit.augment import RandomWarp
from halflit.methods import FastMixMatch
from halflit.support.settings import configure
from halflit.training import Schedule

ROWS_A_STEP, FEWEST_STEPS, MOST_STEPS = 20, 800, 2000  # the most take about a minute on two cores
WIDTH, WIDEST = 32, 128  # for a minute, and for hours
GROWTH = 0.3  # the width is this power of the time. A step costs its square, and the steps take the rest.
RATE = 0.1  # for up to a minute's steps; it falls with the square root of more
BALANCE = 0.5  # at 0, self-training loses the rare classes; at 1, the common ones pay for them
MEMORISING_PASSES = 200  # over the labels; with fewer, strong views of them only slow learning

_MUON = {"optimiser": "muon", "anneal_shape": "linear", "weight_decay": 0.0, "ema_decay": 0.98}
# What the mirror changes, such as writing, is learnt from its shape, so it is bent. Blur would cost other images their
# texture; they move by whole pixels, and change in tone so that a class is not taken for a colour.
_HANDED = {"operations": 1, "cutout": 0.5}
_MIRRORED = {"shift": 0.125, "rotate": 0.0, "zoom": 0.0, "shear": 0.0, "bend": 0.0, "operations": 3, "cutout": 0.0}


def scratch_defaults(rows: int, labels: int, given: Mapping[str, Any]) -> dict[str, Any]:
    steps = min(max(rows // ROWS_A_STEP, FEWEST_STEPS), MOST_STEPS)
    schedule = configure(Schedule(steps=steps), given)
    width = min(max(16 * round(WIDTH * (schedule.minutes or 1) ** GROWTH / 16), 16), WIDEST)
    if schedule.minutes:  # a first guess, which the clock then corrects
        steps = math.ceil(MOST_STEPS * schedule.minutes ** (1 - 2 * GROWTH))
    expected_steps = steps if schedule.minutes else schedule.steps
    passes = expected_steps * schedule.batch_size / max(labels, 1)
    values: dict[str, Any] = {"steps": steps, "width": width, "unlabelled_batch_size": 2 * width, "hold_out": 0.1}
    values |= {"warm_start": FastMixMatch.delay, "rounds": 3}  # the first round comes before the pool is trained on
    values["balance"] = BALANCE
    values["strong_labels"] = round(min(passes / MEMORISING_PASSES, 1), 2)
    # A rate or decay that is given alone is on AdamW's scale, as for every other network. Muon would barely move.
    if given.get("optimiser", "muon" if given.keys().isdisjoint({"learning_rate", "weight_decay"}) else "") == "muon":
        values |= _MUON | {"learning_rate": round(RATE * min(MOST_STEPS / expected_steps, 1) ** 0.5, 4)}
    return values | (_MIRRORED if configure(RandomWarp(), given).mirror else _HANDED)
