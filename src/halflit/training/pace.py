"""Fitting a schedule into a given time."""

import time

from halflit import ranks

LOOKS = 200  # at the clock, in a run


class Pace:
    """Says how many steps a run can take in all, from the speed of its recent steps."""

    def __init__(self, seconds_left: float) -> None:
        self._last = time.monotonic()
        self._deadline, self._step_seconds = self._last + seconds_left, 0.0
        self._timed, self._next_look = -1, 0

    def skip(self, seconds: float) -> None:
        """This much of the present step went to other work."""
        self._last += seconds

    def steps_after(self, step: int, steps: int, pending: float) -> int:
        """`step` of a planned `steps` are done. The rounds of selection to come will take `pending` seconds."""
        now, self._timed = time.monotonic(), self._timed + 1
        took, self._last = now - self._last, now
        if not self._timed:  # the first step also finds neighbours and loads kernels, so it says nothing of the others
            return ranks.agreed(steps if now < self._deadline else step)
        share = max(3 / (self._timed + 2), 1 / LOOKS)  # early steps are slow, and are soon forgotten
        self._step_seconds += share * (took - self._step_seconds)
        if step < self._next_look or step == steps:
            return steps
        steps = ranks.agreed(step + max(int((self._deadline - now - pending) / max(self._step_seconds, 1e-6)), 0))
        self._next_look = step + min(self._timed, steps // LOOKS)
        return steps
