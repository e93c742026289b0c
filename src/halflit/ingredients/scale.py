"""The size of the data, by which noise and nudges are measured so that its unit does not matter."""

from torch import Tensor


def spread(rows: Tensor) -> Tensor:
    """The root mean square distance of the rows from their mean."""
    return (rows - rows.mean(0)).square().sum().div(len(rows)).sqrt()
