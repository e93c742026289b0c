import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.data import TensorDataset

from halflit import Classifier, InputError, Pool, Schedule, Trainer
from halflit.methods import FixMatch, MixMatch, PseudoLabel, Supervised
from halflit.networks import MLP, SmallCNN, WideResNet, features_and_logits
from halflit.selectors import Random, Retrieve
from halflit.support.hardware import has_native_bf16
from halflit.training.sampling import Batches
from samples import blobs, same_weights, small_network, small_trainer, stripes


def test_the_seed_alone_decides_the_weights():
    def weights(seed):
        trainer = small_trainer(selector=Retrieve(), network=small_network(dropout=0.2), seed=seed)
        torch.seed()
        return trainer.fit().model

    assert same_weights(weights(1), weights(1))
    assert not same_weights(weights(1), weights(2))


def test_batches_pass_evenly_over_the_rows_and_depend_on_their_number_alone():
    batches = Batches(torch.arange(10, 17), 5, seed=0)
    drawn = torch.cat([batches[number] for number in range(7)])
    assert drawn.bincount()[10:].tolist() == [5] * 7
    assert len(batches[5000]) == 5
    assert torch.equal(batches[3], drawn[15:20])


def test_training_starts_warm_and_then_draws_from_each_round_s_subset():
    drawn = []

    class Watched(MixMatch):
        def update(self, step, plan, logits):
            drawn.append(set(step.unlabelled.ids.tolist()))

    trainer = small_trainer(Watched(), Random(budget=0.25, warm_start=0.5, rounds=2), steps=20).fit()
    first, second = (set(done.rows.tolist()) for done in trainer.rounds)
    assert [done.step for done in trainer.rounds] == [10, 15]
    assert len(first) == len(second) == 57
    assert first != second
    assert len(set().union(*drawn[:10])) == 228
    assert set().union(*drawn[10:15]) == first
    assert set().union(*drawn[15:]) == second


def test_evidence_is_the_gradient_of_the_method_s_loss_at_the_head():
    X, _, labels = blobs()
    trainer = Trainer(
        small_network(),
        X,
        labels,
        method=MixMatch(temperature=0.5),
        device="cpu",
        schedule=Schedule(steps=5, precision="fp32"),
    ).fit()
    features, gradients, _ = trainer.survey(visits=1).evidence(torch.tensor([20, 30]))

    probabilities = trainer.network.eval()(torch.tensor(X[[30]])).softmax(1)
    target = probabilities.detach() ** 2 / (probabilities.detach() ** 2).sum()
    (expected,) = torch.autograd.grad((probabilities - target).square().mean(), trainer.network[-1].weight)
    assert_close(gradients[1].T @ features[1], expected)


def test_a_dataset_trains_like_its_tensor():
    X, truth, _ = blobs()
    dataset = TensorDataset(torch.tensor(X), torch.tensor(truth))
    assert same_weights(small_trainer(X=dataset).fit().model, small_trainer().fit().model)


def test_bf16_trains_and_selects():
    trainer = small_trainer(selector=Retrieve(), schedule=Schedule(steps=30, precision="bf16"))
    kinds = set()
    trainer.network[0].register_forward_hook(lambda layer, inputs, output: kinds.add(output.dtype))
    probabilities = trainer.fit().predict_proba()
    assert kinds == {torch.bfloat16}
    assert (probabilities.argmax(1).numpy() == blobs()[1]).mean() > 0.9


@pytest.mark.parametrize("precision", ["bf16", "fp32"])
def test_the_caller_s_autocast_changes_nothing(precision):
    def outcome():
        trainer = small_trainer(selector=Retrieve(), schedule=Schedule(steps=4, precision=precision)).fit()
        assert all(weights.grad is not None for weights in trainer.network.parameters())  # guessed with, then trained
        model = Classifier("mixmatch", steps=4, settings={"precision": precision}, device="cpu").fit(X, labels)
        return trainer.predict_proba(), model.predict_proba(X)

    X, _, labels = blobs()
    with torch.autocast("cpu"):
        within = outcome()
        assert torch.is_autocast_enabled("cpu")
    assert_close(within, outcome(), rtol=0, atol=0)


@pytest.mark.parametrize(("flags", "native"), [({"avx2": True, "avx512_f": True}, False), ({"amx_bf16": True}, True)])
def test_bf16_is_chosen_only_where_it_is_native(monkeypatch, flags, native):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert has_native_bf16(torch.device("cpu")) is native


def test_bad_labels_are_refused():
    X, truth, labels = blobs()
    for wrong, message in ((labels[1:], "shape"), (labels * 0 - 1, "No row is labelled"), (truth + 1, "3 outputs")):
        with pytest.raises(InputError, match=message):
            Trainer(small_network(), Pool(X), wrong, method=Supervised())
    with pytest.raises(InputError, match="No row is unlabelled"):
        Trainer(small_network(), X, truth)


@pytest.mark.parametrize(
    ("architecture", "shape"),
    [(SmallCNN(), (1, 3, 5)), (SmallCNN(), (3, 96, 64)), (WideResNet(), (3, 32, 32)), (MLP(depth=2), (7,))],
)
def test_networks_end_in_a_linear_head(architecture, shape):
    network = architecture.build(shape, 4)
    features, logits = features_and_logits(network, torch.rand(2, *shape))
    assert logits.shape == (2, 4)
    assert_close(network[-1](features), logits)


def test_wrn_28_2_has_its_known_size():
    assert sum(parameter.numel() for parameter in WideResNet().build((3, 32, 32), 10).parameters()) == 1_467_610


def test_a_network_without_a_linear_head_cannot_be_selected_for():
    with pytest.raises(InputError, match="Linear"):
        features_and_logits(nn.Sequential(nn.Linear(2, 2), nn.Tanh()), torch.ones(1, 2))


def test_a_network_that_views_its_activations_and_has_lazy_layers_trains():
    class Classic(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head = nn.Sequential(nn.LazyConv2d(4, 3), nn.Conv2d(4, 4, 3)), nn.LazyLinear(2)

        def forward(self, images):
            return self.head(self.body(images).view(len(images), -1))

    images, truth = stripes()
    trainer = Trainer(Classic(), images[:, None], np.where(np.arange(40) < 8, truth, -1), schedule=Schedule(steps=20))
    assert trainer.fit().predict_proba().argmax(1).tolist() == truth.tolist()


def test_token_ids_reach_an_embedding():
    tokens = [(torch.tensor([row % 2] * 3), None) for row in range(20)]
    network = nn.Sequential(nn.Embedding(2, 4), nn.Flatten(), nn.Linear(12, 2))
    trainer = Trainer(network, tokens, [0, 1] + [-1] * 18, method=PseudoLabel(), schedule=Schedule(steps=20))
    assert trainer.fit().predict_proba().argmax(1).tolist() == [0, 1] * 10


def test_the_caller_s_modes_neither_leak_in_nor_get_lost():
    plain, watched = small_trainer().fit(), small_trainer()
    for _ in watched:
        watched.network.eval()
    assert same_weights(plain.model, watched.model)

    frozen = small_network()
    frozen[1].eval()
    assert small_trainer(network=frozen).fit().network[1].num_batches_tracked == 0


def test_nan_in_the_pool_gives_no_model():
    X = blobs()[0]
    X[50, 0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        small_trainer(X=X).fit()


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_weight_decay_is_decoupled_for_each_optimiser(optimiser):
    network = nn.Linear(1, 1, bias=False)
    nn.init.ones_(network.weight).grad = torch.zeros(1, 1)
    stepper = Schedule(optimiser=optimiser, learning_rate=0.1, weight_decay=0.5).build_optimiser(network)
    for _ in range(3):
        stepper.step()
    assert network.weight.item() == pytest.approx(0.95**3)


@pytest.mark.parametrize("threshold", [0.0, 0.45, 1.0])
def test_skipping_masked_rows_leaves_the_gradients_as_they_were(threshold):
    def first_step(skip):
        torch.manual_seed(0)
        network, seen = MLP().build((8,), 3), []
        trainer = small_trainer(FixMatch(threshold=threshold, skip_masked=skip), network=network, steps=1)
        network.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
        (progress,) = trainer
        return [weights.grad for weights in network.parameters()], seen[-1] - 12, round(24 * float(progress.used))

    (gradients, run, passed), (expected, everything, _) = first_step(True), first_step(False)
    assert_close(gradients, expected)
    assert everything == 24
    assert passed <= run <= passed + 3
