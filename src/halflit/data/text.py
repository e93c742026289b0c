"""Bytes to text."""

import re
import unicodedata
from os import SEEK_END
from typing import Any

from halflit.data import limits
from halflit.data.media import File, opened

# What Windows and spreadsheets save. Detection cannot tell more single-byte code pages apart in a short file.
ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 gb18030 big5 cp932 cp949".split()  # noqa: SIM905
TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\xa0", "''\"\"- ", "\0")


def decode_text(content: bytes) -> str:
    import chardet

    found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=ENCODINGS, prefer_superset=True)
    text, as_utf8 = content.decode(found["encoding"] or "utf-8"), content.decode("utf-8", "replace")
    strays, beyond_ascii = as_utf8.count("\ufffd"), len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    is_garbled = 4 * strays <= beyond_ascii or re.search("Ã[¡-¿]|â€", text)
    if strays and is_garbled and text != as_utf8.removeprefix("\ufeff"):  # one stray byte would spoil all the rest
        line = as_utf8.count("\n", 0, as_utf8.index("\ufffd")) + 1
        raise UnicodeError(f"line {line} is not UTF-8, as the others are")
    return text


def as_text(cell: Any) -> str:
    """A cell's text, or that of the file it names. Line ends and typography make no difference."""
    text = _text_in(cell) if isinstance(cell, File) else str(cell)
    text = unicodedata.normalize("NFC", "\n".join(text.splitlines())).translate(TYPOGRAPHY).strip()
    if isinstance(cell, File) and not text:
        raise ValueError("empty")
    return text.encode(errors="replace").decode()  # a lone surrogate, which JSON allows, stops tokenisers


def _text_in(file: File) -> str:
    with opened(file.content) as stream:
        limits.require_within(limits.CHARACTERS, stream.seek(0, SEEK_END), "it", "bytes")
        stream.seek(0)
        return decode_text(stream.read())
