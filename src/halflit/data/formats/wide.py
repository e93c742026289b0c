"""Tables of so many columns that reading each as text would take minutes."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from halflit.data.frames import name_key

WIDE = 200  # columns
# Not a code with a leading zero, nor an id with more digits than a float holds.
NUMBER = r"^ *-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})? *$"


def with_numbers_parsed(body: pd.DataFrame, header: list[str], words: Collection[str]) -> pd.DataFrame:
    """All columns of plain numbers become one block of floats, but for those named in `words`."""
    cells = pa.array(body.to_numpy().ravel(), pa.large_string(), from_pandas=True).fill_null("")
    is_number = compute.match_substring_regex(cells, NUMBER)
    is_plain = np.asarray(compute.or_(is_number, compute.equal(cells, ""))).reshape(body.shape).all(0)
    kept = set(map(name_key, words))
    is_plain = is_plain & np.array([name_key(name) not in kept for name in header])
    numbers = compute.utf8_trim_whitespace(compute.if_else(is_number, cells, None)).cast(pa.float64())
    block = pd.DataFrame(np.asarray(numbers).reshape(body.shape)[:, is_plain], body.index, body.columns[is_plain])
    return pd.concat([block, body.loc[:, ~is_plain].astype("string[pyarrow]")], axis=1)[body.columns]
