import numpy as np
import torch

from halflit import Classifier


def clusters(labels=(5, 5, 5), rows=200, gap=1.5, features=8):
    generator, truth = np.random.default_rng(0), np.arange(rows) % len(labels)
    X = gap * generator.normal(size=(len(labels), features))[truth] + generator.normal(size=(rows, features))
    return X.astype(np.float32), truth, np.where(np.arange(rows) // len(labels) < np.array(labels)[truth], truth, -1)


def fit(X, y, validation=None, callback=None, **options):
    return Classifier(steps=60, **options).fit(X, y, validation=validation, callback=callback)


def test_a_fit_leaves_the_global_generator_as_found():
    X, _, y = clusters()
    before = torch.get_rng_state()
    fit(X, y)
    assert torch.get_rng_state().equal(before)
