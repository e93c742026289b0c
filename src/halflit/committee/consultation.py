"""From features and labels to a verdict."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from halflit.committee.folds import Folds
from halflit.committee.members import LABELLED_ONLY, MEMBERS, Guesser
from halflit.committee.panel import decide
from halflit.committee.verdict import Verdict
from halflit.ingredients.ordering import rank_within
from halflit.neighbours.space import Space
from halflit.neighbours.view import MAIN, View

MOST_LABELS = 10_000  # that the guessers see; the network learns from all
FEWEST_STUDIED, STAND_INS = 200, 2000
STUDIED_ROWS = 20_000  # of the pool; the cost of their graph is quadratic


@torch.no_grad()
def consult(
    views: Mapping[str, View],
    labels: Tensor,
    classes: int,
    pool: Tensor,
    validation: Tensor,
    members: Sequence[Guesser] = MEMBERS,
    studied_rows: int = STUDIED_ROWS,
    *,
    even: bool = False,
) -> Verdict:
    """Guess the rows in `pool`, from a class number or -1 for each row. `validation` rows only check the guesses.

    With `even`, every class counts as equally likely, which suits balanced accuracy.
    """
    known = (labels >= 0).nonzero()[:, 0]
    known = known[torch.randperm(len(known))]
    known = known[rank_within(labels[known]).argsort(stable=True)]
    known = known[torch.isin(known, validation).argsort(stable=True)[:MOST_LABELS].sort().values]  # validation last
    rows = torch.cat([known, pool[torch.randperm(len(pool))[:studied_rows]]])
    kept = _without_copies(vectors := views[MAIN].vectors(rows), labels[known], torch.isin(known, validation))
    rows, known, vectors = rows[kept], known[kept[: len(known)]], vectors if kept.all() else vectors[kept]
    if len(pool) < min(len(known), FEWEST_STUDIED):  # copies of the labelled rows stand in for a pool
        copies = (~torch.isin(known, validation)).nonzero()[:, 0]
        copies = copies[torch.randperm(len(copies))[:STAND_INS]]
        rows, vectors = torch.cat([rows, rows[copies]]), torch.cat([vectors, vectors[copies]])
    spaces = {
        name: views[name].space(rows, vectors if name == MAIN else views[name].vectors(rows))
        for name in {MAIN, *(member.view for member in members)}
    }
    folds = Folds.draw(labels[known], classes, torch.isin(known, validation))
    return decide(rows, guess(members, spaces, folds), spaces, folds, members, even=even)


def guess(members: Sequence[Guesser], spaces: Mapping[str, Space], folds: Folds) -> Iterator[tuple[str, Tensor]]:
    """The logits of the labelled-only guessers and `members`. One at a time, as they take much memory."""
    starts: dict[str, Tensor | None] = {member.starts_from: None for member in members}
    for member in dict.fromkeys([*LABELLED_ONLY, *members]):
        logits = member.guess(spaces[member.view], folds, *[starts[member.starts_from]] if member.starts_from else [])
        if member.name in starts:
            starts[member.name] = logits
        yield member.name, logits


def _without_copies(points: Tensor, labels: Tensor, is_validation: Tensor) -> Tensor:
    """A mask of `points`, whose labelled rows come first. A copy of a held-out row would give its label away.

    Copies stay where the pool has that row too, as repeats are then the nature of the data.
    """
    keys, numbers = [hash(row.tobytes()) for row in points.numpy()], labels.tolist()
    in_pool, seen, kept = set(keys[len(labels) :]), set(), torch.ones(len(points), dtype=torch.bool)
    for row in is_validation.argsort(stable=True).tolist():
        kept[row] = keys[row] in in_pool or (keys[row], numbers[row]) not in seen
        seen.add((keys[row], numbers[row]))
    return kept
