"""`report.html`: one page about a run, which needs no other file, no script and no network."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from halflit.committee.members import LABELLED_ONLY
from halflit.report import training
from halflit.report.classes import compare_classes
from halflit.report.scatter import NAME_LENGTH, draw_map
from halflit.report.sentences import accuracy_sentence, help_sentence, percent
from halflit.report.suspects import find_suspects
from halflit.runs import Run
from halflit.support.files import replacing

SIGNATURE = b"<!doctype html>\n<!-- Written by halflit, which may replace it. -->\n"


def write_page(path: Path, run: Run, inputs: Any) -> None:
    page = render(run, inputs).encode(errors="replace")  # a file's name may not be valid Unicode
    with replacing(path) as scratch:
        scratch.write_bytes(SIGNATURE + page)


def is_own_page(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(SIGNATURE)) == SIGNATURE
    except OSError:
        return False


def render(run: Run, inputs: Any) -> str:
    """The `inputs` only illustrate the rows that the page lists."""
    summary = run.summary
    split = next((name for name in ("test", "validation") if summary[name]), None)
    templates = Environment(
        loader=PackageLoader("halflit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": percent, "commas": "{:,}".format, "clip": _clip}
    return templates.get_template("page.html").render(
        version=version("halflit"),
        source=summary["data"],
        summary=summary,
        accuracy=accuracy_sentence(summary),
        helped=help_sentence(summary),
        split=split,
        names=run.names,
        classes=compare_classes(run, summary[split]["recall"] if split else {}),
        suspects=find_suspects(run, inputs),
        scatter=draw_map(run),
        name_length=NAME_LENGTH,
        curves=training.curves(summary),
        rounds=training.rounds(summary),
        mix=training.class_mix(summary, run.assessment.shares),
        labelled_only=[member.name for member in LABELLED_ONLY],
    )


def _clip(value: Any, length: int = 48, *, middle: bool = False) -> str:
    """Bounds the size of the page. Names lose their `middle`, as they may differ at either end."""
    text = str(value)
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}…{text[1 - length // 2 :]}" if middle else f"{text[: length - 1]}…"
