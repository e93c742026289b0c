"""The command line: parsing, progress and messages."""

from halflit.cli.allocator import keep_freed_memory
from halflit.cli.commands import app


def main() -> None:
    keep_freed_memory()
    app(prog_name="halflit")
