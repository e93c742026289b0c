"""The commands. Each imports its job when it runs, so that `--help` does not wait for torch."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import halflit
from halflit.cli import options
from halflit.cli.groups import LearningOptions, ReadingOptions, with_groups
from halflit.cli.terminal import resume_command, terminal

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(halflit.__version__)
        raise typer.Exit


@app.callback()
def _halflit(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Semi-supervised classification: a few labels in, labels for the rest and a model out."""


@app.command()
@with_groups()
def fit(
    data: options.Data,
    *,
    out: Annotated[Path, Option(metavar="RUN", help="The folder for the predictions, model and report.")],
    unlabelled: options.Unlabelled = None,
    reading: ReadingOptions,
    validation: options.Validation = None,
    test: options.Test = None,
    learning: LearningOptions,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
) -> None:
    """Learn from DATA, label its unlabelled rows and save a model."""
    with terminal(if_interrupted=f" To carry on, run:\n{resume_command()}") as listener:
        from halflit.jobs import fit as job
        from halflit.report.sentences import accuracy_sentence, help_sentence

        sources = job.Sources(data, reading.layout(), unlabelled, validation, test)
        summary = job.fit(learning.chosen(), sources, out, overwrite=overwrite, resume=resume, listener=listener)
    if not summary:
        return
    rows, seconds = summary["rows"]["unlabelled"], summary["seconds"]["total"]
    print(f"Labelled {rows:,} rows in {seconds:.0f} s: {out / 'predictions.csv'}\nModel: {out / 'model'}")
    print(f"Report: {out / 'report.html'}\n{accuracy_sentence(summary)}\n{help_sentence(summary)}")
    if foreign := summary["diagnostics"]["foreign_rows"]:
        print(f"About {foreign:,} of those rows look unlike the labelled ones: {out / 'foreign.csv'}")
    for split in ("validation", "test"):
        if summary[split]:
            print(f"{split.capitalize()}: {_accuracy_line(summary[split])}")


@app.command()
@with_groups(but=("label", "missing_label"))
def predict(
    run: options.Run,
    data: options.Data,
    *,
    out: options.OutFile,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column p_CLASS for each class.")] = False,
    reading: ReadingOptions,
    encoder: options.EncoderCopy = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Label every row of DATA with a saved model."""
    with terminal() as listener:
        from halflit.jobs import apply

        rows = apply.predict(
            run,
            data,
            out,
            layout=reading.layout(),
            probabilities=probabilities,
            overwrite=overwrite,
            device=device,
            encoder=encoder,
            listener=listener,
        )
    print(f"Wrote {rows:,} rows: {out}")


@app.command()
@with_groups()
def evaluate(
    run: options.Run,
    data: options.Data,
    *,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with each class's recall.")] = False,
    reading: ReadingOptions,
    encoder: options.EncoderCopy = None,
    device: options.Device = "auto",
) -> None:
    """Score a saved model on the labelled rows of DATA."""
    with terminal() as listener:
        from halflit.jobs import apply

        result = apply.evaluate(run, data, layout=reading.layout(), device=device, encoder=encoder, listener=listener)
    print(json.dumps(result, indent=2) if as_json else _accuracy_line(result))


@app.command()
@with_groups(but=("budget", "minutes"))
def select(
    data: options.Data,
    *,
    out: options.OutFile,
    budget: Annotated[float, Option(help="The share of the unlabelled rows to choose.")] = 0.3,
    unlabelled: options.Unlabelled = None,
    reading: ReadingOptions,
    validation: options.Validation = None,
    learning: LearningOptions,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the ids of the unlabelled rows that are worth training on, in order of choice."""
    with terminal() as listener:
        from halflit.jobs import select as job

        sources = job.Sources(data, reading.layout(), unlabelled, validation)
        rows = job.select(learning.chosen(budget=budget), sources, out, overwrite=overwrite, listener=listener)
    print(f"Chose {rows:,} rows: {out}")


@app.command()
@with_groups(but=("method", "selector", "minutes", "seed"))
def compare(
    data: options.Data,
    *,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="For the table and the plot. Runs found here are not repeated.")
    ],
    methods: Annotated[
        str, Option(metavar="A,B", help="Methods, each perhaps with settings of its own, as in mixmatch:views=1.")
    ] = "supervised,mixmatch",
    selectors: Annotated[str, Option(metavar="C,D", help="Selectors, in the same form.")] = "all",
    labels_per_class: Annotated[int, Option(min=1, help="How many labels of each class are left showing.")] = 10,
    seeds: Annotated[int, Option(min=1, help="How many draws of labels.")] = 3,
    unlabelled: options.Unlabelled = None,
    reading: ReadingOptions,
    validation: options.Validation = None,
    test: options.Test = None,
    learning: LearningOptions,
    jobs: Annotated[int, Option(min=1, help="Runs at a time, sharing the cores.")] = 1,
) -> None:
    """Hide most labels of DATA, and compare methods and selectors on the same draws."""
    with terminal() as listener:
        from halflit.jobs import compare as job

        sources = job.Sources(data, reading.layout(), unlabelled, validation, test)
        table = job.compare(
            learning.chosen(),
            sources,
            out,
            methods=options.split_names(methods),
            selectors=options.split_names(selectors),
            labels_per_class=labels_per_class,
            seeds=seeds,
            jobs=jobs,
            listener=listener,
        )
    print(table)


@app.command()
def demo(seed: options.Seed = 0) -> None:
    """Learn a small set of handwritten digits from 40 labels. Needs no network."""
    with terminal() as listener:
        from halflit.jobs import demo as job

        result = job.demo(seed, listener)
    print(f"Handwritten digits: {result.labelled} labelled and {result.unlabelled:,} unlabelled images.")
    print(f"Accuracy without the unlabelled rows (supervised): {result.accuracy_without:.1%}")
    print(f"Accuracy with the unlabelled rows (MixMatch):      {result.accuracy_with:.1%}")


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Remove the cached embeddings.")] = False) -> None:
    """Show where embeddings are cached. HALFLIT_CACHE names another folder."""
    with terminal(uses_torch=False):
        from halflit.encoders.cache import cache_files, cache_folder

        megabytes = sum(path.stat().st_size for path in cache_files()) / 1e6
        for path in cache_files() if clear else ():
            path.unlink()
    print(f"{cache_folder()}: {megabytes:,.1f} MB{' removed' if clear else ''}")


def _accuracy_line(result: dict[str, Any]) -> str:
    return f"accuracy {result['accuracy']:.2%}, balanced {result['balanced_accuracy']:.2%}, on {result['rows']:,} rows"
