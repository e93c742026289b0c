"""How long work tells its caller what is going on."""

import warnings


class Listener:
    """Hears nothing. Override either method to show progress or notices."""

    def advance(self, task: str, done: int, total: int) -> None:
        """`done` of the `total` units of `task` are finished."""

    def notice(self, message: str) -> None:
        """Something that the user should know."""

    def warn(self, message: str) -> None:
        """A notice that some of the data was not used as given, or that the result is in doubt."""
        self.notice(message)


class Warnings(Listener):
    """Python's default, which is silent but for warnings."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)


class ProgressOnly(Listener):
    """For work that is repeated, and whose notices have been heard."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def advance(self, task: str, done: int, total: int) -> None:
        self._listener.advance(task, done, total)


class PartOf(Listener):
    """For work on some `rows`, whose progress is told as part of the `total`."""

    def __init__(self, listener: Listener, rows: slice, total: int) -> None:
        self._listener, self._rows, self._total = listener, rows, total

    def advance(self, task: str, done: int, total: int) -> None:
        start, stop = self._rows.start, self._rows.stop
        self._listener.advance(task, start + (stop - start) * done // max(total, 1), self._total)

    def notice(self, message: str) -> None:
        self._listener.notice(message)

    def warn(self, message: str) -> None:
        self._listener.warn(message)


SILENT, WARNINGS = Listener(), Warnings()
