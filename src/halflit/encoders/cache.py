"""Embeddings on disk: one SQLite file for each encoder and preprocessing, with a row for each content."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from halflit.errors import InputError
from halflit.progress import Listener

FORMAT = 2
KEYS_A_QUERY = 900
PATIENCE = 60  # seconds to wait for another run's write
TABLE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL, checksum INTEGER NOT NULL)"
INSERT = "INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)"
# A damaged header or schema shows as a plain error, as a file that is read-only, or as a broken constraint.
DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_READONLY", "SQLITE_CONSTRAINT")


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("HALFLIT_CACHE") or user_cache_path("halflit")).expanduser()


def cache_files() -> list[Path]:
    return sorted(cache_folder().glob("embeddings-*.sqlite*"))


class Cache:
    """Where the folder cannot be written to, as in a locked-down server, nothing is kept."""

    def __init__(self, name: str, listener: Listener) -> None:
        self._path, self._listener = cache_folder() / f"embeddings-{FORMAT}-{name}.sqlite", listener
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._path.exists():  # closing a file would drop the locks that other threads hold on it
                self._path.touch()
            self._is_usable = os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK)
        except OSError:
            self._is_usable = False

    def get(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """Those of the keys that are known."""
        for start in range(0, len(keys), KEYS_A_QUERY):
            some = keys[start : start + KEYS_A_QUERY]
            rows = self._run(f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(some))})", [some])
            wanted = set(some)
            if not all(key in wanted and type(data) is bytes and crc32(key + data) == crc for key, data, crc in rows):
                self._discard()
                return
            yield from ((key, np.frombuffer(vector, "<f4")) for key, vector, _ in rows)

    def put(self, vectors: dict[bytes, np.ndarray]) -> dict[bytes, np.ndarray]:
        """Keep all of them or none, and return what is now known: another run's vector stands if it came first."""
        contents = {key: vector.astype("<f4").tobytes() for key, vector in vectors.items()}
        self._run(INSERT, [(key, content, crc32(key + content)) for key, content in contents.items()])
        return vectors | dict(self.get(list(vectors)))

    def _run(self, statement: str, parameters: Sequence[Sequence[Any]]) -> list[Any]:
        try:
            try:
                return _transact(self._path, statement, parameters) if self._is_usable else []
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if not getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(DAMAGE):
                    raise
            self._discard()
            return _transact(self._path, statement, parameters)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"The cache {self._path} cannot be used: {error}. What it holds is kept. Free some space, run "
                "`halflit cache --clear`, or name another folder in HALFLIT_CACHE."
            ) from error

    def _discard(self) -> None:
        self._listener.notice(f"The cache {self._path} was damaged, so it is discarded and filled again.")
        self._path.unlink(missing_ok=True)


def _transact(path: Path, statement: str, parameters: Sequence[Sequence[Any]]) -> list[Any]:
    """On a connection of its own, since another run may have discarded the file."""
    with closing(sqlite3.connect(path, PATIENCE)) as connection, connection:
        connection.execute(TABLE)
        return [row for values in parameters for row in connection.execute(statement, values)]
