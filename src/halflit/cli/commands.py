"""The commands. Each imports its job when it runs, so that `--help` does not wait for torch."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import halflit
from halflit.cli import options
from halflit.cli.terminal import resume_command, terminal
from halflit.settings import parse_assignments

if TYPE_CHECKING:
    from halflit.classifier import Classifier
    from halflit.data import Layout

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
def fit(
    data: options.Data,
    out: Annotated[Path, Option(metavar="RUN", help="The folder for the predictions, model and report.")],
    unlabelled: options.Unlabelled = None,
    label: options.Label = None,
    id_column: options.Id = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    missing_label: options.MissingLabel = None,
    validation: options.Validation = None,
    test: options.Test = None,
    method: options.Method = "auto",
    selector: options.Selector = "auto",
    budget: options.Budget = None,
    encoder: options.Encoder = "auto",
    finetune: options.Finetune = False,
    network: options.Network = "auto",
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    assignments: options.Set = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
) -> None:
    """Learn from DATA, label its unlabelled rows and save a model."""
    with terminal(if_interrupted=f" To carry on, run:\n{resume_command()}") as listener:
        from halflit.jobs import fit as job
        from halflit.report.verdict import accuracy_sentence, help_sentence

        classifier = _classifier(method, selector, budget, encoder, finetune, network, steps, assignments, device, seed)
        classifier.set_params(minutes=minutes)
        sources = job.Sources(
            data, _layout(label, id_column, columns, missing_label, decimal), unlabelled, validation, test
        )
        summary = job.fit(classifier, sources, out, overwrite=overwrite, resume=resume, listener=listener)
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
def predict(
    run: options.Run,
    data: options.Data,
    out: options.OutFile,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column p_CLASS for each class.")] = False,
    id_column: options.Id = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    encoder: options.EncoderCopy = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Label every row of DATA with a saved model."""
    with terminal() as listener:
        from halflit.jobs import apply

        layout = _layout(None, id_column, columns, None, decimal)
        rows = apply.predict(
            run,
            data,
            out,
            layout=layout,
            probabilities=probabilities,
            overwrite=overwrite,
            device=device,
            encoder=encoder,
            listener=listener,
        )
    print(f"Wrote {rows:,} rows: {out}")


@app.command()
def evaluate(
    run: options.Run,
    data: options.Data,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with each class's recall.")] = False,
    label: options.Label = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    missing_label: options.MissingLabel = None,
    encoder: options.EncoderCopy = None,
    device: options.Device = "auto",
) -> None:
    """Score a saved model on the labelled rows of DATA."""
    with terminal() as listener:
        from halflit.jobs import apply

        layout = _layout(label, None, columns, missing_label, decimal)
        result = apply.evaluate(run, data, layout=layout, device=device, encoder=encoder, listener=listener)
    print(json.dumps(result, indent=2) if as_json else _accuracy_line(result))


@app.command()
def select(
    data: options.Data,
    out: options.OutFile,
    budget: Annotated[float, Option(help="The share of the unlabelled rows to choose.")] = 0.3,
    unlabelled: options.Unlabelled = None,
    label: options.Label = None,
    id_column: options.Id = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    missing_label: options.MissingLabel = None,
    validation: options.Validation = None,
    method: options.Method = "auto",
    selector: options.Selector = "auto",
    encoder: options.Encoder = "auto",
    finetune: options.Finetune = False,
    network: options.Network = "auto",
    steps: options.Steps = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    assignments: options.Set = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the ids of the unlabelled rows that are worth training on, in order of choice."""
    with terminal() as listener:
        from halflit.jobs import select as job

        classifier = _classifier(method, selector, budget, encoder, finetune, network, steps, assignments, device, seed)
        sources = job.Sources(data, _layout(label, id_column, columns, missing_label, decimal), unlabelled, validation)
        rows = job.select(classifier, sources, out, overwrite=overwrite, listener=listener)
    print(f"Chose {rows:,} rows: {out}")


@app.command()
def compare(
    data: options.Data,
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
    label: options.Label = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    missing_label: options.MissingLabel = None,
    validation: options.Validation = None,
    test: options.Test = None,
    budget: options.Budget = None,
    encoder: options.Encoder = "auto",
    finetune: options.Finetune = False,
    network: options.Network = "auto",
    steps: options.Steps = None,
    device: options.Device = "auto",
    assignments: options.Set = None,
    jobs: Annotated[int, Option(min=1, help="Runs at a time, sharing the cores.")] = 1,
) -> None:
    """Hide most labels of DATA, and compare methods and selectors on the same draws."""
    with terminal() as listener:
        from halflit.jobs import compare as job

        template = _classifier("auto", "auto", budget, encoder, finetune, network, steps, assignments, device, seed=0)
        sources = job.Sources(data, _layout(label, None, columns, missing_label, decimal), unlabelled, validation, test)
        table = job.compare(
            template,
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
    """Run MixMatch with RETRIEVE on a small set of handwritten digits. Needs no network."""
    with terminal() as listener:
        from halflit.jobs import demo as job

        result = job.demo(seed, listener)
    print(f"Handwritten digits: {result.labelled} labelled and {result.unlabelled:,} unlabelled images.")
    print(f"Accuracy without the unlabelled rows (supervised):       {result.accuracy_without:.1%}")
    print(f"Accuracy with the unlabelled rows (MixMatch + RETRIEVE): {result.accuracy_with:.1%}")


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Remove the cached embeddings.")] = False) -> None:
    """Show where embeddings are cached. HALFLIT_CACHE names another folder."""
    with terminal():
        from halflit.cache import cache_files, cache_folder

        megabytes = sum(path.stat().st_size for path in cache_files()) / 1e6
        for path in cache_files() if clear else ():
            path.unlink()
    print(f"{cache_folder()}: {megabytes:,.1f} MB{' removed' if clear else ''}")


def _classifier(
    method: str,
    selector: str,
    budget: float | None,
    encoder: str,
    finetune: bool,
    network: str,
    steps: int | None,
    assignments: list[str] | None,
    device: str,
    seed: int,
) -> "Classifier":
    settings = parse_assignments(assignments or [])
    return halflit.Classifier(
        method,
        selector,
        budget=budget,
        encoder=encoder,
        finetune=finetune,
        network=network,
        steps=steps,
        settings=settings,
        device=device,
        random_state=seed,
    )


def _layout(
    label: str | None, id_column: str | None, columns: str | None, missing_label: str | None, decimal: str | None
) -> "Layout":
    from halflit.data import Layout

    return Layout(label, id_column, options.split_names(columns) if columns else None, missing_label, decimal)


def _accuracy_line(result: dict[str, Any]) -> str:
    return f"accuracy {result['accuracy']:.2%}, balanced {result['balanced_accuracy']:.2%}, on {result['rows']:,} rows"
