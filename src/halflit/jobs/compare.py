"""Methods x selectors x seeds on the same draws of labels. Each finished run is kept, so a stopped job carries on."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from halflit.auto.recipe import Budget, choose_recipe
from halflit.classifier import Classifier
from halflit.data import Examples, File
from halflit.data.examples import take_rows
from halflit.data.labels import class_numbers
from halflit.data.media import name_skipped, refuse_unreadable
from halflit.encoders import Encoding
from halflit.encoders.unreadable import find_unreadable
from halflit.errors import InputError, first_few
from halflit.files import is_own_json, locked, remove_scratch, require_writable, write_json
from halflit.hardware import choose_device
from halflit.jobs.sources import Sources, Splits
from halflit.jobs.trial import Task, run_trial
from halflit.methods import Guided, SemiSupervised
from halflit.progress import SILENT, Listener, ProgressOnly
from halflit.randomness import CPU
from halflit.report.comparison import write_comparison
from halflit.settings import parse_assignments, reject_unknown

RUNS = "runs"


@dataclass(frozen=True)
class Entrant:
    method: str  # as typed: a name, and perhaps `:NAME=VALUE` settings of its own
    selector: str
    parameters: dict[str, Any]  # of `Classifier`
    identity: dict[str, Any]  # equal for entrants that would give the same result


def compare(
    template: Classifier,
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

    Every run takes `template`'s parameters, but for the method, the selector and the seed.
    """
    with _claim(out, sources):
        settings = template.given_settings()
        splits = sources.read(listener)
        encoding = template.encoding(splits.training.inputs, listener)
        labels = int(pd.Series(splits.training.labels).value_counts().clip(upper=labels_per_class).sum())
        entrants = _entrants(methods, selectors, template.network, settings, encoding, len(splits.training), labels)
        task = _task(splits, labels_per_class, encoding, listener)
        if encoding.regime == "pixels":
            template = clone(template).set_params(encoder="none")

        fingerprint = joblib.hash(
            [
                version("halflit"),
                str(choose_device(template.device)),
                encoding.identity,
                labels_per_class,
                *map(_digest, splits),
            ]
        )
        runs = [
            (entrant, seed, out / RUNS / f"{joblib.hash([fingerprint, json.dumps(entrant.identity), seed])}.json")
            for seed in range(seeds)
            for entrant in entrants
        ]
        waiting = {
            path: clone(template).set_params(**entrant.parameters, random_state=seed)
            for entrant, seed, path in runs
            if not is_own_json(path)
        }
        listener.notice(f"{len(waiting)} of {len({path for *_, path in runs})} runs are left to do.")
        work = (
            joblib.delayed(_run)(task, *run, ProgressOnly(listener) if jobs == 1 else SILENT) for run in waiting.items()
        )
        for done, _ in enumerate(joblib.Parallel(jobs, return_as="generator_unordered", mmap_mode="c")(work), 1):
            listener.advance("Runs", done, len(waiting))

        results = [
            {"method": entrant.method, "selector": entrant.selector, "seed": seed} | json.loads(path.read_bytes())
            for entrant, seed, path in runs
        ]
        return write_comparison(
            out, pd.DataFrame(results), scored_on="the test rows" if task.test else "the hidden rows"
        )


def _run(task: Task, path: Path, classifier: Classifier, listener: Listener) -> None:
    write_json(path, {"halflit": version("halflit")} | run_trial(task, classifier, listener))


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
    methods: Sequence[str],
    selectors: Sequence[str],
    network: str,
    shared: dict[str, Any],
    encoding: Encoding,
    rows: int,
    labels: int,
) -> list[Entrant]:
    """A shared setting goes to the entrants that have it. All take the shortest default schedule among them."""
    if not methods or not selectors:
        raise InputError("Name at least one method and one selector.")
    if "minutes" in shared:
        raise InputError("A comparison gives its entrants equal steps, not minutes. Use --steps.")
    data: dict[str, Any] = {"regime": encoding.regime, "encoding": encoding.settings, "rows": rows, "labels": labels}
    steps = min(
        choose_recipe(method.split(":")[0], selector.split(":")[0], network, shared, **data).schedule.steps
        for method in methods
        for selector in selectors
    )
    shared = shared | {"steps": steps}
    entrants, beside_mixmatch = [], any(method.split(":")[0] == "mixmatch" for method in methods)
    known: set[str] = set()
    for typed_method in methods:
        for typed_selector in selectors:
            (method, *first), (selector, *second) = typed_method.split(":"), typed_selector.split(":")
            own = parse_assignments(first + second)
            given = shared | own
            if method == "auto" and beside_mixmatch:  # a setting that is meant for MixMatch would make it a second one
                plain = choose_recipe(method, selector, network, own, **data)
                if isinstance(plain.method, Guided):
                    given = {name: value for name, value in given.items() if name in plain.settings() or name in own}
            recipe = choose_recipe(method, selector, network, given, **data)
            reject_unknown(own, valid := recipe.settings())
            known |= valid.keys()
            settings = {name: value for name, value in given.items() if name in valid}
            effective = (
                recipe
                if isinstance(recipe.method, SemiSupervised)
                else replace(recipe.labelled_only(), budget=Budget())
            )
            parameters = {"method": method, "selector": selector, "settings": settings, "steps": None, "budget": None}
            entrants.append(Entrant(typed_method, typed_selector, parameters, effective.describe()))
    reject_unknown(shared, known)
    return entrants


def _task(splits: Splits, per_class: int, encoding: Encoding, listener: Listener) -> Task:
    classes, truth = class_numbers(splits.training.labels)
    counts = np.bincount(truth[truth >= 0])
    if counts.max() <= per_class:
        raise InputError(f"No class has over {per_class} labels, so none can be hidden. Lower --labels-per-class.")
    if counts.min() <= per_class:
        listener.notice(f"No label is left to hide for {first_few(classes[counts <= per_class])}.")
    inputs = splits.training.inputs
    if isinstance(inputs, pd.DataFrame):
        if encoding.regime == "pixels":  # decode once for all runs
            rows, unreadable = encoding.fit(listener, CPU)[1]
            inputs = rows[:].permute(0, 2, 3, 1).numpy()
        else:
            unreadable = find_unreadable(inputs)
        refuse_unreadable({row: reason for row, reason in unreadable.items() if truth[row] >= 0})
        name_skipped(unreadable, listener)
        readable = np.delete(np.arange(len(truth)), list(unreadable))
        inputs, truth = take_rows(inputs, readable), truth[readable]
    return Task(inputs, classes, truth, per_class, splits.validation_pair, splits.test)


def _digest(examples: Examples | None) -> str:
    """Changes with any input or label."""
    if examples is None:
        return ""
    inputs = examples.inputs
    if isinstance(inputs, pd.DataFrame):
        inputs = [json.dumps([name, *map(_cell_digest, inputs[name])]) for name in inputs]
    return joblib.hash([inputs, json.dumps(examples.labels.tolist())])


def _cell_digest(cell: Any) -> str:
    if isinstance(cell, File):
        with suppress(OSError):
            return cell.digest().hex()
    return sha256(cell.tobytes()).hexdigest() if isinstance(cell, np.ndarray) and cell.dtype != object else str(cell)
