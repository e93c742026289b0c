"""Every method against `supervised`, on the same draws and at equal steps."""

import pandas as pd

from common import compare, read_split, run_suites, spread
from halflit import Classifier
from halflit.methods import METHODS, Committee
from own_data import with_few_labels
from vectors import vectors_file

TRAINED = [name for name, method in METHODS.items() if not isinstance(method, Committee)]  # the scoreboard has those
MNIST_STEPS = 1200
ABLATIONS = [
    "views=1",
    "temperature=1",
    "alpha=0",
    "ramp=0",
    "ramp=0:caution=0",
    "teacher_guesses=true",
    "distance=cross-entropy:weight=2",
]


def on_mnist(options, methods, selectors=("all",), steps=MNIST_STEPS):
    train, test = (options.data / "mnist" / f"{split}.parquet" for split in ("train", "test"))
    return compare(
        options, "mnist", train, methods, selectors, labels_per_class=10, steps=steps, test=test, network="cnn"
    )


def mnist(options):
    on_mnist(options, TRAINED)


def ablation(options):
    on_mnist(options, ["mixmatch", *(f"mixmatch:{settings}" for settings in ABLATIONS)])


def frozen(options):
    names = ("cifar10", "ag_news", "pendigits", "dry_bean")
    results = pd.concat(
        compare(options, f"frozen-{name}", vectors_file(options, name), TRAINED, labels_per_class=4).assign(data=name)
        for name in names
    )
    table = results.pivot_table("error", "method", "data", lambda errors: spread(errors, 1), sort=False)
    print(table.assign(mean=results.groupby("method")["error"].mean().round(1)).to_csv(sep="|"))


def accelerator(options):
    """CIFAR-10 with 4,000 labels, and ten minutes of WRN-28-2. Meant for a GPU."""
    train, test = (read_split(options.data / "cifar10", split) for split in ("train", "test"))
    settings, errors = {"mirror": True, "batch_size": 128, "unlabelled_batch_size": 256, "learning_rate": 0.004}, []
    for seed in range(options.seeds):
        model = Classifier(network="wrn-28-2", minutes=10, settings=settings, random_state=seed)
        model.fit(train["image"], with_few_labels(train, 400, seed)["label"])
        errors.append(100 * (1 - model.score(test["image"], test["label"])))
    print(f"Test error {spread(errors)}%, after {model.summary_['settings']['steps']:,} steps")


if __name__ == "__main__":
    run_suites(__doc__, [mnist, ablation, frozen, accelerator])
