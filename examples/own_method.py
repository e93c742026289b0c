"""Your own method: a confident teacher's sharpened guess is the target for a strong view."""

from dataclasses import dataclass

import torch
from sklearn.datasets import make_blobs

from halflit import Pool, Schedule, Trainer
from halflit.augment import GaussianNoise, SwapNoise
from halflit.ingredients import confidence_mask, sharpen
from halflit.methods import Plan, TargetMatching
from halflit.networks import MLP
from halflit.selectors import Retrieve


@dataclass(frozen=True, kw_only=True)
class SharpTeacher(TargetMatching):
    weight: float = 10.0
    threshold: float = 0.7

    def plan(self, step):
        guesses = step.predict(step.unlabelled.weak(), teacher=True).softmax(-1)
        return Plan(
            labelled=step.labelled.weak(),
            labels=step.labels,
            views=step.unlabelled.strong()[None],
            targets=sharpen(guesses, 0.5),
            mask=confidence_mask(guesses, self.threshold),
        )


torch.manual_seed(0)
rows, truth = map(torch.tensor, make_blobs(900, 10, centers=3, cluster_std=4, random_state=0))
labels = torch.where(torch.arange(900) < 15, truth, -1)
pool = Pool(rows, weak=GaussianNoise(), strong=SwapNoise())
trainer = Trainer(
    MLP().build((10,), 3), pool, labels, method=SharpTeacher(), selector=Retrieve(), schedule=Schedule(steps=200)
)
print(f"Accuracy: {(trainer.fit().predict_proba().argmax(1) == truth).float().mean():.1%}")
