"""Files that are written whole or not at all, and folders that have one writer at a time."""

import errno
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from halflit.errors import InputError

LOCK = ".halflit.lock"
SCRATCH = re.compile(r"(\.halflit-[0-9a-f]{8}-)+")  # before the name of the file that it will become


class WriteError(OSError):
    """A file could not be written. The message names it, and `errno` is the system's."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` once the block has ended without an error.

    A kill or a power cut leaves the old file or the new one. A path has one writer at a time.
    """
    scratch = _scratch_for(path)
    try:
        with _writing(path):
            _make_folders(path.parent)
            remove_scratch(path.parent, path.name)
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
            sync_folder(path.parent)
    finally:
        with suppress(OSError):
            scratch.unlink()


def remove_all(paths: list[Path]) -> None:
    """In this order, or none of them. On Windows, a file that a spreadsheet has open cannot be moved."""
    with ExitStack() as undo:
        moved = [(path, _scratch_for(path)) for path in paths if path.exists()]
        for path, aside in moved:
            with _writing(path):
                path.replace(aside)
            undo.callback(aside.replace, path)
            sync_folder(path.parent)
        undo.pop_all()
    for _, aside in moved:
        with suppress(OSError):
            aside.unlink()


def _scratch_for(path: Path) -> Path:
    return path.with_name(f".halflit-{secrets.token_hex(4)}-{path.name}")


def remove_scratch(folder: Path, name: str | None = None) -> None:
    """Remove what killed writers left, of one file or of all."""
    for path in folder.glob(".halflit-*"):
        if (prefix := SCRATCH.match(path.name)) and name in (None, path.name[prefix.end() :]):
            with suppress(OSError):
                path.unlink()


def sync_folder(folder: Path) -> None:
    """Put its renames and removals on the disk, so that a power cut cannot keep a later one and lose these."""
    with suppress(OSError):  # Windows and some network drives cannot do this
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def locked(folder: Path, patience: float = 0) -> Iterator[None]:
    """Be the folder's only writer, after waiting up to `patience` seconds. The system frees a killed writer's lock."""
    from filelock import FileLock, Timeout

    path, tries = folder / LOCK, count()
    created: list[Path] = []
    with ExitStack() as stack:
        stack.callback(_remove_empty, created)
        lock = FileLock(path, patience)
        stack.callback(lock.release)
        with _writing(folder):
            while not lock.is_locked:
                created += _make_folders(folder)
                try:
                    if not os.path.lexists(path):
                        path.touch()
                    before = path.lstat()
                    lock.acquire()
                    if not os.path.samestat(before, path.lstat()):  # the last holder removed the file that we locked
                        lock.release()
                except FileNotFoundError:
                    lock.release()
                    if next(tries) > 2:  # not a race, then, but a folder that takes no files
                        raise
                except Timeout:
                    raise InputError(f"Another run is writing to {folder}. Wait, or choose another folder.") from None
        try:
            remove_scratch(folder)
            yield
        finally:
            with suppress(OSError):  # on Windows, releasing removes it
                path.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "Free some space" if is_full else "Close any program that has it open, check the permissions"
        shown = path.with_name(SCRATCH.sub("", path.name)) if path.name else path
        failure = WriteError(f"{shown} cannot be written: {reason}. {cure}, and try again. What was saved is kept.")
        failure.errno = error.errno
        raise failure from error


def _make_folders(folder: Path) -> list[Path]:
    """Returns those that were missing, innermost first."""
    missing = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    folder.mkdir(parents=True, exist_ok=True)
    for path in missing:
        sync_folder(path.parent)
    return missing


def _remove_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False, default=lambda number: number.item())
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def is_own_json(path: Path) -> bool:
    """Whether halflit wrote this file. Each of its JSON files has the key `halflit`, with the version."""
    try:
        return "halflit" in json.loads(path.read_bytes()).keys()  # noqa: SIM118 - a list must not pass
    except (OSError, ValueError, AttributeError):
        return False


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that can be written to. Choose another --out.")
