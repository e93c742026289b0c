"""Whether an image keeps its class in a mirror, as a cat does and a 2 or a left arrow does not."""

import torch
from torch import Tensor
from torch.nn import functional

from halflit import ranks
from halflit.augment import RandomWarp
from halflit.ingredients.ordering import rank_within
from halflit.methods import Supervised
from halflit.networks import WhitenedCNN
from halflit.selectors.selector import sample
from halflit.support.randomness import derive_seed, seeded
from halflit.support.rows import Rows
from halflit.training import Pool, Schedule, Trainer

PROBE = Schedule(steps=150, optimiser="muon", learning_rate=0.06, anneal_shape="linear")
PROBE_WIDTH, PROBE_ROWS = 16, 1000
CLEARLY = 2  # photographs lose under 1 times what they keep, and digits over 5


def mirror_keeps_classes(rows: Rows, labels: Tensor, seed: int, device: torch.device) -> bool:
    """A small network learns the labelled images as they are, and is then shown their mirror images.

    A class is changed if it then loses `CLEARLY` times more probability to one other class than it keeps.
    """
    with seeded(derive_seed(seed, "mirror")):
        known = sample((labels >= 0).nonzero()[:, 0], len(labels))
        known = known[rank_within(labels[known]).argsort(stable=True)[:PROBE_ROWS]]  # the classes take turns
        images, classes = rows[known], labels[known].unique(return_inverse=True)[1]
        network = WhitenedCNN(width=PROBE_WIDTH).build(images.shape[1:], int(classes.max()) + 1)
    pool = Pool(images, weak=RandomWarp())
    probe = Trainer(network, pool, classes, method=Supervised(), schedule=PROBE, seed=seed, device=device).fit()
    members = functional.normalize(functional.one_hot(classes).T.float(), p=1)
    plain, mirrored = (members @ probe.predict_proba(views) for views in (images, images.flip(3)))
    lost = (mirrored - plain).fill_diagonal_(0).amax(1)
    return ranks.agreed(bool((lost < CLEARLY * mirrored.diagonal()).all()))
