"""Prints the seconds of semilearn's training steps. step.py runs this with the Python of semilearn's own venv."""

import sys
import time
from contextlib import redirect_stdout, suppress
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import torch
import torchvision

ROWS = 4000


def main(method, batch, ratio, steps):
    if not torch.cuda.is_available():
        torch.Tensor.cuda = torch.nn.Module.cuda = lambda self, *_, **__: self
        torch.cuda.set_device = torch.cuda.synchronize = lambda *_: None
        torch.cuda.Event = lambda **_: Mock(elapsed_time=lambda _: 0.0)
    images = np.random.default_rng(0).integers(256, size=(ROWS, 32, 32, 3), dtype=np.uint8)
    torchvision.datasets.CIFAR10 = lambda *_, **__: SimpleNamespace(data=images, targets=np.arange(ROWS) % 10)
    from semilearn import get_algorithm, get_config, get_net_builder
    from semilearn.core.hooks import Hook

    never, times = 10**6, []

    class Clock(Hook):
        def after_train_step(self, algorithm):
            times.append(time.perf_counter())
            if len(times) > steps:
                raise InterruptedError

    config = {"algorithm": method.replace("-", ""), "batch_size": batch, "uratio": ratio, "num_labels": 250}
    config |= {"num_train_iter": steps + 20, "num_eval_iter": never, "num_log_iter": never, "distributed": False}
    config |= {"num_workers": 4 * torch.cuda.is_available(), "use_wandb": False, "use_aim": False, "gpu": 0}
    with redirect_stdout(sys.stderr), suppress(InterruptedError):
        algorithm = get_algorithm(get_config(config), get_net_builder("wrn_28_2", from_name=False), None, None)
        algorithm.model.cuda()
        algorithm.ema_model.cuda()
        algorithm.register_hook(Clock(), None, "LOWEST")
        algorithm.train()
    print(*np.diff(times))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
