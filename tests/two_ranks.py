"""Run by torchrun for test_ranks.py. Each rank trains alone and then with the other, and saves both outcomes."""

import os
import sys
from pathlib import Path

import torch

from halflit import Pool, Schedule, Trainer, ranks
from halflit.augment import RandAugment, RandomWarp
from halflit.methods import METHODS
from halflit.networks import SmallCNN
from halflit.selectors import SELECTORS
from halflit.support.packing import pack
from samples import small_network, small_trainer, stripes

GRADIENTS = ["mixmatch", "vat", "mean-teacher", "flexmatch", "temporal-ensembling", "supervised"]
SUBSETS = ["retrieve", "auto", "screen"]


def first_step(method):
    images, truth = map(torch.tensor, stripes(side=8))
    torch.manual_seed(0)
    trainer = Trainer(
        SmallCNN(width=4).build((1, 8, 8), 2),
        Pool(images.view(-1, 1, 8, 8), weak=RandomWarp(), strong=RandAugment()),
        torch.where(torch.arange(40) < 8, truth, -1),
        method=METHODS[method],
        schedule=Schedule(steps=2, batch_size=5, unlabelled_batch_size=8, precision="fp32"),  # uneven shards
        device="cpu",
    )
    trainer.step, seen = 1, []  # past the start of the ramp
    trainer.network.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    trainer.fit()
    return {
        "gradients": [weights.grad for weights in trainer.network.parameters()],
        "statistics": list(trainer.network.buffers()),
        "memory": list(trainer.memory.buffers()),
        "rows run": sum(seen),
    }


def subset(selector):
    trainer = small_trainer(selector=SELECTORS[selector], steps=5)
    list(zip(range(2), trainer, strict=False))
    return trainer.rounds[0].rows


def outcomes():
    with_dropout = small_trainer(METHODS["flexmatch"], SELECTORS["retrieve"], network=small_network(dropout=0.3)).fit()
    return {
        **{method: first_step(method) for method in GRADIENTS},
        **{selector: subset(selector) for selector in SUBSETS},
        "whole run": [*with_dropout.model.state_dict().values(), with_dropout.memory.states],
    }


if __name__ == "__main__":
    alone = outcomes()
    with ranks.joined():
        together = outcomes()
    Path(sys.argv[1], os.environ["RANK"]).write_bytes(pack({"alone": alone, "together": together}))
