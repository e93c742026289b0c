"""Training steps of WRN-28-2 on CIFAR-sized rows, augmentation included. Each side runs in a process of its own.

peer: beside semilearn, whose venv's Python is --peer. plain: beside fp32 eager PyTorch, which has the default layout,
optimiser and allocator, and is given its views for free. two_ranks: two processes of one thread beside one.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from copy import deepcopy
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from common import spread
from halflit import Pool, Schedule, Trainer, ranks
from halflit.augment import RandAugment, RandomWarp
from halflit.methods import VAT, FixMatch, MeanTeacher, MixMatch
from halflit.networks import WideResNet
from halflit.support.hardware import choose_device, has_native_bf16

BATCH, CLASSES, SHAPE = 64, 10, (3, 32, 32)
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**31 - 1), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
METHODS = {  # with the unlabelled rows for each labelled one
    "mixmatch": (MixMatch(), 1),
    "fixmatch": (FixMatch(threshold=0), 7),  # every row passes, which is the slowest case
    "vat": (VAT(include_labelled=False), 1),
    "mean-teacher": (MeanTeacher(), 1),
}


def plain_steps(device):
    network = WideResNet().build(SHAPE, CLASSES).to(device)
    average, optimiser = deepcopy(network), torch.optim.AdamW(network.parameters(), 0.002)
    labelled, views = torch.rand(BATCH, *SHAPE, device=device), torch.rand(2 * BATCH, *SHAPE, device=device)
    labels = torch.eye(CLASSES, device=device)[torch.randint(CLASSES, (BATCH,))]
    while True:
        with torch.no_grad():
            guesses = sum(network(view).softmax(1) for view in views.chunk(2)) ** 2
            guesses /= guesses.sum(1, keepdim=True)
        inputs, targets = torch.cat([labelled, views]), torch.cat([labels, guesses, guesses])
        weight, partners = torch.distributions.Beta(0.75, 0.75).sample().item(), torch.randperm(3 * BATCH)
        logits = network(weight * inputs + (1 - weight) * inputs[partners])
        targets = weight * targets + (1 - weight) * targets[partners]
        loss = torch.nn.functional.cross_entropy(logits[:BATCH], targets[:BATCH])
        loss += 75 * (logits[BATCH:].softmax(1) - targets[BATCH:]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        with torch.no_grad():
            for mean, parameter in zip(average.parameters(), network.parameters(), strict=True):
                mean.lerp_(parameter, 0.001)
        yield loss.item()


def halflit_steps(device, name, precision):
    method, ratio = METHODS[name]
    images = torch.randint(256, (4096, *SHAPE), dtype=torch.uint8)
    labels = torch.where(torch.arange(4096) < 250, torch.arange(4096) % CLASSES, -1)
    schedule = Schedule(batch_size=BATCH, unlabelled_batch_size=ratio * BATCH, precision=precision)
    network, pool = WideResNet().build(SHAPE, CLASSES), Pool(images, weak=RandomWarp(), strong=RandAugment())
    for progress in Trainer(network, pool, labels, method=method, schedule=schedule, device=device):
        yield progress.labelled_loss.item()


def side(options):
    """Print the seconds of each step but the first."""
    with ranks.joined():
        device, times = choose_device(), []
        steps = (
            plain_steps(device) if options.method == "plain" else halflit_steps(device, options.method, options.bits)
        )
        for _ in zip(range(options.steps + 1), steps, strict=False):
            times.append(time.perf_counter())
        if ranks.rank() == 0:
            print(*torch.tensor(times, dtype=torch.float64).diff().tolist())


def seconds_a_step(*command, **environment):
    output = subprocess.check_output([*map(str, command)], env=os.environ | environment, stderr=subprocess.DEVNULL)
    return statistics.median(map(float, output.split()))


def ours(options, method, bits="auto", launcher=(), **environment):
    flags = f"--method={method}", f"--bits={bits}", f"--steps={options.steps}"
    environment |= {} if method == "plain" else ALLOCATOR
    return seconds_a_step(sys.executable, *launcher, __file__, "side", *flags, **environment)


def peer(options):
    peak, script, means = matrix_peak(), Path(__file__).with_name("semilearn_step.py"), []
    print(f"A large matrix product: {peak / 1e9:.0f} GFLOP/s")
    print("| Method | semilearn, s | halflit, s | Ratio | With bf16 off | Share of the peak |")
    for name, (_, ratio) in METHODS.items():
        command = options.peer, script, name, BATCH, ratio, options.steps
        turns = [
            (seconds_a_step(*command, **ALLOCATOR), ours(options, name), ours(options, name, "fp32"))
            for _ in range(options.turns)
        ]
        theirs, fast, exact = torch.tensor(turns).T.numpy()
        with FlopCounterMode(display=False) as counter:
            next(halflit_steps(choose_device(), name, "auto"))
        share = f"{counter.get_total_flops() / fast.mean() / peak:.0%}"
        print(
            "|", " | ".join([name, *map(spread, (theirs, fast, theirs / fast, theirs / exact)), share]), "|", flush=True
        )
        means.append([(theirs / fast).mean(), (theirs / exact).mean()])
    print("Geometric means:", *(f"{statistics.geometric_mean(ratios):.2f}" for ratios in zip(*means, strict=True)))


def matrix_peak():
    device, side, fastest = choose_device(), 4096, torch.inf
    matrix = torch.randn(side, side, device=device).to(torch.bfloat16 if has_native_bf16(device) else torch.float32)
    for _ in range(5):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        fastest = min(fastest, time.perf_counter() - started)
    return 2 * side**3 / fastest


def plain(options):
    ratios = [ours(options, "mixmatch") / ours(options, "plain") for _ in range(options.turns)]
    print(f"A MixMatch step takes {spread(ratios)} of plain PyTorch's time")


def two_ranks(options):
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    one, two = ({"launcher": launch, "OMP_NUM_THREADS": "1"} for launch in ((), launcher))
    ratios = [ours(options, "mixmatch", **one) / ours(options, "mixmatch", **two) for _ in range(options.turns)]
    print(f"Two ranks are {spread(ratios)} times as fast as one")


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (peer, plain, two_ranks, side)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("suites", nargs="+", choices=suites)
    arguments.add_argument("--peer", type=Path, metavar="PYTHON")
    arguments.add_argument("--steps", type=int, default=3)
    arguments.add_argument("--turns", type=int, default=3)
    arguments.add_argument("--method", help="for `side`, which the other suites run")
    arguments.add_argument("--bits")
    options = arguments.parse_args()
    for name in options.suites:
        suites[name](options)
