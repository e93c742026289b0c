"""`kill -9` at a random moment of each phase of `halflit fit`, then `--resume`, beside an unbroken run.

Checkpoints are saved five times a second here, so that short runs have some and kills also land within a save.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from functools import wraps

from common import parser, read_split
from halflit.data.labels import hide_labels

RUNS = [
    ("banking77", 1000, "--steps=400"),
    ("ag_news", 600, "--method=flexmatch --selector=retrieve --steps=400"),
    ("adult", 20_000, "--method=temporal-ensembling --selector=gradmatch --steps=600"),
    ("mnist", 6000, "--method=mixmatch --steps=300"),
    ("mnist", 3000, "--method=freematch --selector=ds3l --steps=150"),
]


def announcing_fit():
    """The command line, which prints each phase as it starts and ends."""
    from halflit import cli
    from halflit.encoders.pretrained import Embedder
    from halflit.jobs import fit
    from halflit.runs import checkpoints, stages
    from halflit.training import Trainer

    def announce(owner, name, phase):
        @wraps(work := getattr(owner, name))
        def announced(*arguments, **options):
            print("starts", phase, flush=True)
            started, result = time.perf_counter(), work(*arguments, **options)
            print("ends", phase, time.perf_counter() - started, flush=True)
            return result

        setattr(owner, name, announced)

    checkpoints.SECONDS = 0.2
    announce(fit.Sources, "read", "reading")
    announce(Embedder, "embed", "embedding")
    announce(stages, "train", "training")
    announce(Trainer, "_select", "selecting")
    announce(fit, "write_run", "writing")
    cli.main()


def launch(data, flags, folder):
    command = [sys.executable, __file__, "fit", data, *flags.split(), "--out", folder / "run", "--resume"]
    environment = os.environ | {"HALFLIT_CACHE": str(folder / "cache")}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def main():
    options, chance, outcomes = parser(__doc__).parse_args(), random.Random(0), []
    shutil.rmtree(folder := options.out / "kills", ignore_errors=True)
    folder.mkdir(parents=True)
    for number, (name, rows, flags) in enumerate(RUNS):
        table, data = read_split(options.data / name, "train")[:rows], folder / f"{number}.parquet"
        table.assign(label=table["label"].where(hide_labels(table["label"].factorize()[0], 3, 0) >= 0)).to_parquet(data)
        lines = launch(data, flags, unbroken := folder / f"{number}-unbroken").communicate()[0].splitlines()
        ends = [line.split() for line in lines if line.startswith("ends")]
        for phase, seconds in {phase: float(seconds) for _, phase, seconds in reversed(ends)}.items():
            process = launch(data, flags, broken := folder / f"{number}-{phase}")
            next(line for line in process.stdout if line == f"starts {phase}\n")
            time.sleep(chance.uniform(0, 0.9 * seconds))
            process.kill()
            if process.wait() == 0:
                continue  # it had finished
            launch(data, flags, broken).communicate()
            outcomes.append(len({(run / "run" / "predictions.csv").read_bytes() for run in (broken, unbroken)}) == 1)
            print(name, flags, phase, "the same" if outcomes[-1] else "DIFFERENT", sep=" | ", flush=True)
    print(f"{sum(outcomes)} of {len(outcomes)} killed runs resumed to the same bytes")


if __name__ == "__main__":
    announcing_fit() if sys.argv[1:2] == ["fit"] else main()
