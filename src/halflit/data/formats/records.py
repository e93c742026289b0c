"""JSON Lines, or one JSON array of records."""

import io
import json
from pathlib import Path

import pandas as pd

from halflit.data.limits import check_columns
from halflit.data.text import decode_text
from halflit.errors import InputError


def read_records(path: Path) -> pd.DataFrame:
    """A nested record gives columns such as `user.age`."""
    line = 0
    try:
        text = decode_text(path.read_bytes())
        if text.lstrip().startswith("["):
            records = json.loads(text)
        else:
            records = []
            for line, content in enumerate(io.StringIO(text, newline=None)):  # noqa: B007 - for the message
                records += [json.loads(content)] if content.strip() else []
    except UnicodeError as error:
        raise InputError(f"{path} is not text in one known encoding: {error}. Save it in UTF-8.") from error
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1)
        raise InputError(f"Line {line} of {path} is not JSON: {getattr(error, 'msg', error)}.") from error
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f'{path} must hold one record a row, such as {{"text": "…", "label": "…"}}.')
    records = [_flat(_from_label_studio(record)) for record in records]
    check_columns(len({name for record in records for name in record}), path)
    return pd.DataFrame(records, dtype=object)


def _from_label_studio(task: dict) -> dict:
    """A task's id, data and the choices of its annotators. Where they disagree, it has several labels."""
    if not isinstance(task.get("data"), dict) or not isinstance(task.get("annotations", task.get("predictions")), list):
        return task
    done = (annotation for annotation in task.get("annotations", []) if not annotation.get("was_cancelled"))
    results = (result.get("value", {}) for annotation in done for result in annotation.get("result", []))
    found = ([*value.get("choices", []), *(path[-1] for path in value.get("taxonomy", []))] for value in results)
    choices = dict.fromkeys(choice for own in found for choice in own)
    return (
        {name: task[name] for name in task.keys() & {"id"}}
        | task["data"]
        | {"label": [*choices] or task["data"].get("label")}
    )


def _flat(record: dict, prefix: str = "") -> dict:
    cells: dict = {}
    for name, cell in record.items():
        if isinstance(cell, str):  # JSON allows half an emoji, as in a text that was cut short
            cell = cell.encode(errors="replace").decode()
        is_group = isinstance(cell, dict) and not cell.keys() >= {"bytes", "path"}
        cells |= _flat(cell, f"{prefix}{name}.") if is_group else {prefix + name: cell}
    return cells
