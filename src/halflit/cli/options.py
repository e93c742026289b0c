"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Data = Annotated[
    Path, Argument(metavar="DATA", help="A table (CSV, xlsx, Parquet, JSON Lines), a folder, or an array.")
]
Run = Annotated[Path, Argument(metavar="RUN", help="The --out folder of `halflit fit`, or its model/ folder.")]
OutFile = Annotated[Path, Option("--out", metavar="FILE", help="A .csv, .parquet or .jsonl file.")]
Unlabelled = Annotated[Path | None, Option("--unlabelled", "--unlabeled", help="More rows; their labels are ignored.")]
Validation = Annotated[Path | None, Option(help="Clean labelled rows that steer selection and are not trained on.")]
Test = Annotated[Path | None, Option(help="Labelled rows, scored once at the end. They steer nothing.")]

Label = Annotated[str | None, Option(metavar="COLUMN", help="The column of labels.  [default: label]")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of ids.  [default: id]")]
Columns = Annotated[str | None, Option(metavar="A,B", help="The columns to learn from.")]
MissingLabel = Annotated[str | None, Option(metavar="TEXT", help="A label that marks unlabelled rows, beside blanks.")]
NoHeader = Annotated[bool, Option("--no-header", help="Number the columns from 1. The last is the default label.")]
Media = Annotated[str | None, Option(metavar="FOLDER", help="Where the files lie that a table names, or none.")]
Decimal = Annotated[Literal[".", ","] | None, Option(help="The decimal mark, where a file does not show it.")]

METHOD_NAMES = (
    "auto, supervised, entropy-minimization, pseudo-label, pi-model, temporal-ensembling, mean-teacher, vat, ict, "
    "mixmatch, anchored-mixmatch, fast-mixmatch, fixmatch, flexmatch, freematch, label-spreading, poisson, committee"
)
SELECTOR_NAMES = "auto, all, random, retrieve, craig, gradmatch, ds3l, screen"

Method = Annotated[str, Option(metavar="NAME", help=f"One of {METHOD_NAMES}.")]
Selector = Annotated[str, Option(metavar="NAME", help=f"One of {SELECTOR_NAMES}.")]
Budget = Annotated[
    float | None,
    Option(help="The share of its candidates that a selector keeps (0.3). It shortens the default schedule too."),
]
Encoder = Annotated[str, Option(metavar="NAME", help="auto, none, or a pretrained model's hub name or folder.")]
EncoderCopy = Annotated[
    str | None, Option("--encoder", metavar="FOLDER", help="A copy of the pretrained model that RUN was trained with.")
]
Finetune = Annotated[bool, Option("--finetune", help="Train the pretrained encoder too, for text or images.")]
Network = Annotated[str, Option(metavar="NAME", help="auto, whitened-cnn, cnn, wrn-28-2, mlp or linear.")]
Steps = Annotated[int | None, Option(help="Optimiser steps to take.")]
Minutes = Annotated[float | None, Option(help="Take as many steps as fit into this time, in place of --steps.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result on one machine.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1, mps, ...")]
Set = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change any setting. May be repeated.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Write to an --out that is in use.")]
Resume = Annotated[bool, Option("--resume", help="Carry on with an interrupted run, or start it if there is none.")]


def split_names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
