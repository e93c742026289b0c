"""What an encoder gives."""

from typing import NamedTuple

from torch import Tensor


class Encoded(NamedTuple):
    rows: Tensor  # zeros where a row is unreadable
    unreadable: dict[int, str]  # by row number: the file's name and the reason
