"""Methods x selectors x seeds on the same draws of labels. Each finished run is kept, so a stopped job carries on."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from halflit.data import Dataset
from halflit.data.labels import hide_labels
from halflit.encoders import EncoderChoice
from halflit.errors import InputError, first_few
from halflit.jobs.sources import Sources
from halflit.jobs.trial import run_trial
from halflit.methods import SemiSupervised
from halflit.progress import SILENT, Listener, ProgressOnly
from halflit.recipes.recipe import Budget
from halflit.recipes.setup import Options, encoder_for, recipe_for, require_known
from halflit.report.comparison import write_comparison
from halflit.runs.features import encode
from halflit.runs.fingerprint import digest
from halflit.support.files import is_own_json, locked, remove_scratch, require_writable, write_json
from halflit.support.hardware import choose_device
from halflit.support.rows import pieces_of
from halflit.support.settings import parse_assignments

RUNS = "runs"


@dataclass(frozen=True)
class Entrant:
    method: str  # as typed: a name, and perhaps `:NAME=VALUE` settings of its own
    selector: str
    options: Options
    encoder: EncoderChoice
    identity: dict[str, Any]  # equal for entrants that would give the same result


def compare(
    template: Options,
    sources: Sources,
    out: Path,
    *,
    methods: Sequence[str],
    selectors: Sequence[str],
    labels_per_class: int = 10,
    seeds: int = 3,
    jobs: int = 1,
    listener: Listener = SILENT,
) -> str:
    """Write `results.csv`, `table.md` and `error-against-time.png`, and return the table.

    Every run takes the options in `template`, but for the method, the selector and the seed.
    """
    with _claim(out, sources):
        (whole, test), device = sources.read(listener), choose_device(template.device)
        _require_spare_labels(whole, labels_per_class, listener)
        choice = encoder_for(whole, template, listener)
        shown = replace(whole, labels=hide_labels(whole.labels, labels_per_class, 0))
        entrants = _entrants(methods, selectors, template, shown, choice)
        shared = encode(whole, choice, device, listener)
        features = {choice.settings: shared}  # an entrant may have its own `image_size`, say
        for entrant in entrants:
            if entrant.encoder.settings not in features:
                features[entrant.encoder.settings] = encode(whole, entrant.encoder, device, ProgressOnly(listener))

        tested = test and (digest(pieces_of(shared.encoder.encode(test.inputs, SILENT, device).rows)), test.labels)
        data = whole.classes, digest([*shared.labels(whole)]), digest(pieces_of(shared.rows)), tested
        fingerprint = joblib.hash([version("halflit"), str(device), choice.snapshots, labels_per_class, data])
        runs = [
            (entrant, seed, out / RUNS / f"{joblib.hash([fingerprint, json.dumps(entrant.identity), seed])}.json")
            for seed in range(seeds)
            for entrant in entrants
        ]
        waiting = {
            path: (features[entrant.encoder.settings], labels_per_class, replace(entrant.options, seed=seed))
            for entrant, seed, path in runs
            if not is_own_json(path)
        }
        listener.notice(f"{len(waiting)} of {len({path for *_, path in runs})} runs are left to do.")
        heard = ProgressOnly(listener) if jobs == 1 else SILENT
        work = (joblib.delayed(_run)(path, whole, test, *trial, heard) for path, trial in waiting.items())
        for done, _ in enumerate(joblib.Parallel(jobs, return_as="generator_unordered", mmap_mode="c")(work), 1):
            listener.advance("Runs", done, len(waiting))

        results = [
            {"method": entrant.method, "selector": entrant.selector, "seed": seed} | json.loads(path.read_bytes())
            for entrant, seed, path in runs
        ]
        return write_comparison(out, pd.DataFrame(results), scored_on="the test rows" if test else "the hidden rows")


def _run(path: Path, *trial: Any) -> None:
    write_json(path, {"halflit": version("halflit")} | run_trial(*trial))


@contextmanager
def _claim(out: Path, sources: Sources) -> Iterator[None]:
    if inside := [path for path in sources.paths if out.resolve().is_relative_to(path.resolve())]:
        raise InputError(f"--out is inside {inside[0]}, where its plot would be read as data. Choose another.")
    require_writable(out)
    with locked(out):
        held = sorted(path.name for path in out.glob("[!.]*") if path.name != RUNS)
        if held and not any(map(is_own_json, (out / RUNS).glob("*.json"))):
            raise InputError(f"{out} already holds {first_few(held, 5)}, and no comparison. Choose another --out.")
        remove_scratch(out / RUNS)
        yield


def _entrants(
    methods: Sequence[str], selectors: Sequence[str], template: Options, shown: Dataset, choice: EncoderChoice
) -> list[Entrant]:
    """A shared setting goes to the entrants that have it. All take the shortest default schedule among them."""
    if not methods or not selectors:
        raise InputError("Name at least one method and one selector.")
    if "minutes" in template.settings:
        raise InputError("A comparison gives its entrants equal steps, not minutes. Use --steps.")
    plain = {
        (method, selector): replace(template, method=method.split(":")[0], selector=selector.split(":")[0])
        for method in methods
        for selector in selectors
    }
    steps = min(recipe_for(shown, options, choice).schedule.steps for options in plain.values())
    entrants, shared, known = [], {**template.settings, "steps": steps}, set[str]()
    for (method, selector), options in plain.items():
        own = parse_assignments([*method.split(":")[1:], *selector.split(":")[1:]])
        options = replace(options, settings=shared | own)
        encoder = encoder_for(shown, options)
        recipe = recipe_for(shown, options, encoder)
        require_known(own, valid := recipe.settings(), shown, options, encoder)
        known |= valid.keys()
        options = replace(options, settings={name: value for name, value in options.settings.items() if name in valid})
        if not isinstance(recipe.method, SemiSupervised):
            recipe = replace(recipe.labelled_only(), budget=Budget())
        entrants.append(Entrant(method, selector, options, encoder, recipe.describe()))
    require_known(shared, known, shown, next(iter(plain.values())), choice)
    return entrants


def _require_spare_labels(whole: Dataset, per_class: int, listener: Listener) -> None:
    counts = np.bincount(whole.labels[whole.labels >= 0])
    if counts.max() <= per_class:
        raise InputError(f"No class has over {per_class} labels, so none can be hidden. Lower --labels-per-class.")
    if counts.min() <= per_class:
        listener.notice(f"No label is left to hide for {first_few(whole.classes[counts <= per_class])}.")
