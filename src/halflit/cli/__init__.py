"""The command line: parsing, progress and messages."""

from halflit.cli.allocator import collect_garbage_seldom, keep_freed_memory
from halflit.cli.commands import app


def main() -> None:
    keep_freed_memory()
    collect_garbage_seldom()
    app(prog_name="halflit")
