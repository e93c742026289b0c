"""Input past each stated limit is refused quickly and in little memory. Run as a script, this file tries them all."""

import json
import struct
import subprocess
import sys
import time
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

from halflit.data import File, limits, read
from halflit.data.audio import read_samples
from halflit.data.frames import as_frame
from halflit.data.images import decode
from halflit.data.labels import class_numbers
from halflit.data.text import as_text
from halflit.errors import InputError

MEMORY, SECONDS = 2 << 30, 10  # the latter are the processor's, for each case


def png_header(side):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(100))) + chunk(b"IEND", b"")


def image(side):
    raise ValueError(decode([File("big.png", png_header(side))], (8, 8))[1][0])


def sound(rate, channels, size):
    soundfile.write("big.au", np.zeros((1, channels)), rate, "PCM_S8")
    with Path("big.au").open("r+b") as file:
        file.seek(8)
        file.write(b"\xff" * 4)  # it lasts as long as the file does
        file.truncate(size)
    read_samples(File("big.au", Path("big.au")), 16_000)


def text_file():
    with Path("big.txt").open("wb") as file:
        file.truncate(5 << 30)
    as_text(File("big.txt", Path("big.txt")))


def table(name, text):
    Path(name).write_text(text)
    read(Path(name))


def archive(name):
    with zipfile.ZipFile(name, "w") as packed:
        packed.writestr("X.npy", b"")
        packed.filelist[0].file_size = 10**11
    read(Path(name))


def parquet():
    part = pa.table({"x": pa.nulls(10**6 + 1, pa.bool_())})
    with pq.ParquetWriter("big.parquet", part.schema) as writer:
        for _ in range(100):
            writer.write_table(part)
    read(Path("big.parquet"))


def long():
    return "a" * (limits.CHARACTERS + 1)


CASES = {
    "image": (limits.PIXELS, lambda: image(11_000)),
    "image past Pillow's limit": (limits.PIXELS, lambda: image(100_000)),
    "sound": (limits.SAMPLES, lambda: sound(48_000, 64, 2 * 10**9)),
    "sample rate": (limits.SAMPLE_RATE, lambda: sound(2**31 - 1, 1, 1000)),
    "text file": (limits.CHARACTERS, text_file),
    "first cell": (limits.CHARACTERS, lambda: table("t.csv", f"text,label\n{long()},a\n")),
    "later cell": (limits.CHARACTERS, lambda: table("t.csv", "text,label\n" + "b,a\n" * 50 + f"{long()},a\n")),
    "JSON cell": (limits.CHARACTERS, lambda: table("t.jsonl", json.dumps({"text": long()}))),
    "text in a list": (limits.CHARACTERS, lambda: as_frame(["a", long()])),
    "columns": (limits.COLUMNS, lambda: table("t.csv", (",".join(map(str, range(10**5))) + "\n") * 3)),
    "keys": (limits.COLUMNS, lambda: table("t.jsonl", "".join(f'{{"{key}": 1}}\n' for key in range(10**5)))),
    "classes": (limits.CLASSES, lambda: class_numbers(np.arange(10**5))),
    "npz": (limits.UNPACKED, lambda: archive("big.npz")),
    "xlsx": (limits.UNPACKED, lambda: archive("big.xlsx")),
    "Parquet": (limits.ROWS, parquet),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_input_past_a_limit_is_refused_under_a_cap(tmp_path):
    done = subprocess.run([sys.executable, __file__], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    for name, (limit, _) in CASES.items():
        message, seconds = results[name]
        assert f"the limit is {limit:,}" in message and len(message) < 300 and seconds < SECONDS, (name, message)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_oversized_image_is_skipped_in_the_pool_and_refused_with_a_label(halflit, photos, tmp_path):
    (photos / "unlabelled/big.png").write_bytes(png_header(11_000))
    notices = halflit("fit", photos, "--out", tmp_path / "run", "--steps", 1).stderr
    assert "big.png (it has 121,000,000 pixels, and the limit is 120,000,000)" in notices
    (photos / "unlabelled/big.png").rename(photos / "down/big.png")
    assert "big.png" in halflit("fit", photos, "--out", tmp_path / "other", status=2).stderr


def test_vectors_of_too_many_features_are_refused():
    from halflit import Classifier

    with pytest.raises(InputError, match="1,000,001 features"):
        Classifier().fit(np.zeros((2, limits.FEATURES + 1), np.uint8), [0, 1])


def test_the_manual_states_each_limit():
    page = (Path(__file__).parents[1] / "docs/scale.md").read_text()
    assert [name for name, value in vars(limits).items() if name.isupper() and f"{value:,}" not in page] == []


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    results = {}
    for name, (_, attempt) in CASES.items():
        started, message = time.process_time(), "It was accepted."
        try:
            attempt()
        except ValueError as error:
            message = str(error)
        results[name] = message, time.process_time() - started
    for path in Path().glob("big.*"):
        path.unlink()
    print(json.dumps(results))
