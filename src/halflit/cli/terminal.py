"""Progress, notices and errors, all on standard error."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from importlib import import_module

import typer
from rich.console import Console
from rich.progress import Progress, TaskID

from halflit.errors import InputError
from halflit.progress import Listener
from halflit.support.interrupts import deferred_interrupts

SECONDS_BETWEEN_LINES = 10


class Lines(Listener):
    """For logs: a plain line now and then."""

    def __init__(self) -> None:
        self._tasks: dict[str, tuple[float, int]] = {}  # when each was first heard of, and how far it was then
        self._shown = time.monotonic()

    def advance(self, task: str, done: int, total: int) -> None:
        now = time.monotonic()
        started, first = self._tasks.setdefault(task, (now, done))
        if done == total:
            del self._tasks[task]
        elif done > first and now - max(started, self._shown) >= SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round((now - started) * (total - done) / (done - first)))
            self.notice(f"{task}: {done:,} of {total:,}, {left} left")
            self._shown = now

    def notice(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)


class Bars(Listener):
    """For terminals: a bar with the time left, for each task in progress."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._bars: dict[str, TaskID] = {}

    def advance(self, task: str, done: int, total: int) -> None:
        if task not in self._bars:
            self._bars[task] = self._progress.add_task(task)
        self._progress.update(self._bars[task], completed=done, total=total)
        if done == total:
            self._progress.remove_task(self._bars.pop(task))

    def notice(self, message: str) -> None:
        self._progress.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


def resume_command() -> str:
    launcher = "torchrun (its options as before) -m " if "TORCHELASTIC_RUN_ID" in os.environ else ""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join  # cmd.exe would keep single quotes
    return launcher + join(["halflit", *(word for word in sys.argv[1:] if word != "--resume"), "--resume"])


@contextmanager
def terminal(if_interrupted: str = "", *, uses_torch: bool = True) -> Iterator[Listener]:
    """A listener for one command. A user's mistake ends in one message and status 2, Ctrl-C or SIGTERM in 130."""
    try:
        with ExitStack() as stack:
            if uses_torch:
                with deferred_interrupts():  # torch swallows one that lands in its import of NumPy, left broken
                    import_module("halflit.classifier")
                from halflit.support.memory import naming_exhaustion

                stack.enter_context(naming_exhaustion())
            if sys.stderr.isatty():
                progress = Progress(console=Console(stderr=True), transient=True, refresh_per_second=2)
                yield Bars(stack.enter_context(progress))
            else:
                yield Lines()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(2) from error
    except KeyboardInterrupt:
        print(f"Interrupted.{if_interrupted}", file=sys.stderr)
        raise typer.Exit(130) from None
