"""The command line: parsing, progress and messages."""

import signal

from halflit.cli.allocator import collect_garbage_seldom, keep_freed_memory
from halflit.cli.commands import app


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep_freed_memory()
    collect_garbage_seldom()
    try:
        app(prog_name="halflit")
    finally:  # torchrun sends SIGTERM to ranks that are already leaving, which must not print a traceback
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
