"""Embeddings on disk: one SQLite file for each encoder and preprocessing, with a row for each content."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from halflit.errors import InputError

KEYS_A_QUERY = 900
PATIENCE = 60  # seconds to wait for another run's write


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("HALFLIT_CACHE") or user_cache_path("halflit")).expanduser()


def cache_files() -> list[Path]:
    return sorted(cache_folder().glob("embeddings-*.sqlite*"))


class Cache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")

    def get(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """Those of the keys that are known."""
        for start in range(0, len(keys), KEYS_A_QUERY):
            some = keys[start : start + KEYS_A_QUERY]
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
            for key, vector in self._connection.execute(query, some).fetchall():
                yield key, np.frombuffer(vector, "<f4")

    def put(self, keys: Sequence[bytes], vectors: np.ndarray) -> None:
        """Each call is one transaction, so an interrupted pass keeps what it had finished."""
        with self._connection:
            rows = zip(keys, map(np.ndarray.tobytes, vectors.astype("<f4")), strict=True)
            self._connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


@contextmanager
def open_cache(name: str) -> Iterator[Cache]:
    """Where the folder cannot be written to, as in a locked-down server, nothing is kept."""
    path = cache_folder() / f"embeddings-{name}.sqlite"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.open("ab").close()
        place = str(path)
    except OSError:
        place = ""  # SQLite's temporary file
    try:
        with closing(sqlite3.connect(place, PATIENCE)) as connection:
            yield Cache(connection)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"The cache {path} cannot be used: {error}. Free some space, run `halflit cache --clear`, or name another "
            "folder in HALFLIT_CACHE."
        ) from error
