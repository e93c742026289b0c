"""The command line: parsing, progress and messages."""

import signal

from halflit.cli.allocator import collect_garbage_seldom, keep_freed_memory
from halflit.cli.commands import app


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep_freed_memory()
    collect_garbage_seldom()
    app(prog_name="halflit")
