"""A MixMatch step of WRN-28-2 on 64 + 64 CIFAR-sized rows: halflit against plain fp32 eager PyTorch.

Each side runs in a process of its own, in turns. The plain side has the same network and arithmetic, in the default
layout with the default optimiser and allocator, and is given its augmented views for free.
"""

import argparse
import statistics
import subprocess
import sys
import time
from copy import deepcopy

import torch

from halflit import Pool, Schedule, Trainer
from halflit.augment import RandomWarp
from halflit.cli.allocator import keep_freed_memory
from halflit.hardware import choose_device, has_native_bf16
from halflit.networks import WideResNet

BATCH, CLASSES, SHAPE = 64, 10, (3, 32, 32)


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


def halflit_steps(device):
    keep_freed_memory()
    images = torch.randint(256, (4096, *SHAPE), dtype=torch.uint8)
    labels = torch.where(torch.arange(4096) < 250, torch.arange(4096) % CLASSES, -1)
    schedule = Schedule(batch_size=BATCH, unlabelled_batch_size=BATCH)
    network, pool = WideResNet().build(SHAPE, CLASSES), Pool(images, weak=RandomWarp())
    for progress in Trainer(network, pool, labels, schedule=schedule, device=device):
        yield progress.labelled_loss.item()


def seconds_a_step(steps, count):
    times = []
    for _ in range(count + 2):
        started = time.perf_counter()
        next(steps)
        times.append(time.perf_counter() - started)
    return statistics.median(times[2:])


def main():
    sides = {"plain": plain_steps, "halflit": halflit_steps}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--side", choices=sides)
    arguments.add_argument("--steps", type=int, default=4)
    arguments.add_argument("--turns", type=int, default=3)
    options, device = arguments.parse_args(), choose_device()
    if options.side:
        print(seconds_a_step(sides[options.side](device), options.steps))
        return
    print(f"{device}, {torch.get_num_threads()} threads, native bf16: {has_native_bf16(device)}")
    for _ in range(options.turns):
        command = [sys.executable, __file__, "--steps", str(options.steps), "--side"]
        plain, ours = (float(subprocess.check_output([*command, side])) for side in sides)
        print(f"plain {plain:.3f} s, halflit {ours:.3f} s, ratio {ours / plain:.2f}", flush=True)


if __name__ == "__main__":
    main()
