"""Compressed files and archives, which are unpacked to scratch space and then read as any file or folder is."""

import atexit
import bz2
import gzip
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

from halflit.data.limits import check_packing
from halflit.errors import InputError

STREAMS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKED = (".zip", ".tar", ".tgz", *STREAMS)


def unpack(path: Path) -> Path:
    """What it holds, less any folders that hold just one thing. It is removed when the process ends."""
    folder = Path(tempfile.mkdtemp(prefix="halflit-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        _unpack(path, folder)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked into {folder.parent}: {error}") from error
    while folder.is_dir() and len(held := [part for part in folder.glob("[!.]*") if part.name != "__MACOSX"]) == 1:
        folder = held[0]
    return folder


def _unpack(path: Path, folder: Path) -> None:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            check_packing(path, sum(member.file_size for member in zipped.infolist()))
            zipped.extractall(folder)
    elif {".tar", ".tgz"} & {suffix.lower() for suffix in path.suffixes}:
        with tarfile.open(path) as archive:
            size = 0
            for member in archive:
                check_packing(path, size := size + member.size)
                archive.extract(member, folder, filter="data")  # which keeps files and links inside the folder
    else:
        with STREAMS[path.suffix.lower()](path) as stream, (folder / path.stem).open("wb") as file:
            while content := stream.read(1 << 20):
                check_packing(path, file.tell() + len(content))
                file.write(content)
