"""Defaults for each regime, where they differ from those of the classes.

The classes' own defaults suit small images trained end to end on a short schedule. In each table, `*` holds for every
method.
"""

from typing import Any

Preset = dict[str, dict[str, Any]]

IMAGES: Preset = {
    "*": {},
}

VECTORS: Preset = {
    "*": {"learning_rate": 0.003, "batch_size": 64, "unlabelled_batch_size": 128},
    "mixmatch": {"weight": 10.0},
}


def preset_for(method: str, *, images: bool, rows: int) -> dict[str, Any]:
    preset = IMAGES if images else VECTORS
    # About five passes over the pool, within what is needed to converge and what a laptop can bear.
    steps = min(max(rows // 6, 2000), 10_000) if images else min(max(rows // 25, 1000), 10_000)
    return {"steps": steps} | preset["*"] | preset.get(method, {})
