"""Training on the RTL, against the golden model; and the model against calculus."""

import runpy
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from dojix.hw.config import PRESETS
from dojix.sim import d1
from dojix.sim.d1 import digits
from dojix.sim.d1.trainer import input_bias, sram_bytes
from dojix.sim.golden.all_reduce import all_reduce, tree_all_reduce
from dojix.sim.golden.training import Model, tensor_bias

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
SMALL = d1.Recipe(sizes=(5, 20, 9, 3), batch=16)


def assert_same(trainer, model):
    assert [layer.tobytes() for layer in trainer.weights()] == [layer.tobytes() for layer in model.weights()]


def samples(nodes, count, recipe=SMALL):
    rng = np.random.default_rng(count)
    return [rng.standard_normal((nodes, count, recipe.sizes[end]), np.float32) for end in (0, -1)]


@pytest.mark.parametrize("name", list(digits.RECIPES)[1:])
def test_the_first_steps_on_the_digits_are_the_models(device, name):
    recipe, (images, labels) = digits.RECIPES[name], digits.load()
    trainer, model = d1.Trainer(device((2, 2)), recipe), Model(recipe, 4, partial(all_reduce, mesh=(2, 2)))
    for dealt in np.arange(2 * 4 * 3 * recipe.batch).reshape(2, 4, -1):
        ours, its = (
            each.fit(images[dealt], np.eye(10)[labels[dealt]], rate=0.3) for each in (trainer, model)
        )
        assert np.allclose(ours, its, rtol=1e-5)
        assert_same(trainer, model)
    assert all((layer == layer[0]).all() for layer in trainer.weights())
    assert not np.array_equal(trainer.weights()[0][0], recipe.initial_weights()[0])


@pytest.mark.parametrize(("format", "rounding"), [("bfloat16", "stochastic"), ("cfloat8_152", "nearest")])
def test_learning_alone_averaging_and_predicting_on_a_damaged_system(format, rounding):
    recipe, config = (
        replace(SMALL, format=format, rounding=rounding),
        d1.DieConfig(**PRESETS["tiny"][d1.DieConfig]),
    )
    with d1.System((2, 1), config, dead=d1.Dead(routers=[(0, 0)])) as system:
        trainer, model = d1.Trainer(system, recipe), Model(recipe, 5, tree_all_reduce)
        for each in (trainer, model):
            each.fit(*samples(5, 32), rate=0.05, share=False)
        assert_same(trainer, model)
        assert not np.array_equal(*trainer.weights()[0][:2])
        for each in (trainer, model):
            each.average()
            each.fit(*samples(5, 16), rate=0.05)
        assert_same(trainer, model)
        inputs, _ = samples(5, 21)
        assert trainer.predict(inputs).tobytes() == model.predict(inputs).tobytes()


def test_the_models_step_is_down_the_gradient():
    recipe, (inputs, targets) = replace(SMALL, format="float32"), samples(2, 16)
    model, before = Model(recipe, 2), [layer.astype(float) for layer in recipe.initial_weights()]

    def loss(layers):
        values = recipe.widen_inputs(inputs)
        for layer in layers[:-1]:
            values = np.maximum(values @ layer, 0)
        return np.square(values @ layers[-1] - recipe.widen_targets(targets)).sum(axis=-1).mean() / 2

    assert model.fit(inputs, targets, rate=1).mean() == pytest.approx(loss(before))
    for number, after in enumerate(model.weights()):
        for place in ((0, 0), (4, 2), (recipe.sizes[number], 1)):
            nudged = [layer.copy() for layer in before]
            nudged[number][place] += 1e-6
            slope = (loss(nudged) - loss(before)) / 1e-6
            assert before[number][place] - after[0][place] == pytest.approx(slope, abs=1e-4)


def test_a_tensors_bias_leaves_one_binade_above_it():
    biases = [tensor_bias(np.float32([0, -largest]), "cfloat8_143") for largest in (0, 0.99, 1, 255, 1e30)]
    assert biases == [63, 15, 14, 7, 0]


@pytest.mark.parametrize("format", ["bfloat16", "cfloat8_143", "cfloat8_152"])
def test_the_host_chooses_the_bias_that_the_model_does(format):
    powers = np.float32(2) ** np.arange(-149, 128, dtype=np.float32)
    for largest in (0, *powers, *np.nextafter(powers, np.float32(0))):
        inputs = np.float32([0, -largest])
        assert input_bias(inputs, format) == tensor_bias(inputs, format)


def test_the_sram_that_is_reported_is_what_is_taken(device):
    free = (node := device()).free_bytes
    d1.Trainer(node, SMALL)
    assert 0 < free - node.free_bytes - sum(sram_bytes(SMALL, 0).values()) <= 512


@pytest.mark.parametrize(
    "change",
    [
        {"sizes": (3,)},
        {"batch": 20},
        {"rounding": "up"},
        {"format": "float32"},
        {"momentum": 1},
        {"seed": -1},
    ],
)
def test_a_wrong_recipe_is_refused_by_name(device, change):
    with pytest.raises(d1.DeviceError, match=f"^{next(iter(change))} must be"):
        d1.Trainer(device(), replace(SMALL, **change))


def test_a_call_that_fails_leaves_the_network_as_it_was(device):
    trainer, (inputs, targets) = d1.Trainer(device(), SMALL, max_cycles=2000), samples(1, 32)
    for arguments, rate, error, message in (
        ((inputs[0], targets), 1, d1.DeviceError, r"shape \(1, samples, 5\)"),
        ((inputs[:, :20], targets[:, :20]), 1, d1.DeviceError, "whole batches of 16"),
        ((inputs * np.inf, targets), 1, d1.DeviceError, "finite"),
        ((inputs, targets), -1, d1.DeviceError, "rate must be"),
        ((inputs, targets), 1, d1.CycleLimitError, "limit of 2000"),
    ):
        with pytest.raises(error, match=message):
            trainer.fit(*arguments, rate=rate)
    assert_same(trainer, Model(SMALL, 1))
    with pytest.raises(d1.DeviceError, match="bytes of SRAM"):
        d1.Trainer(device(), replace(SMALL, sizes=(1000, 1000)))


def test_the_digits_example_learns_and_draws(root, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["digits.py", "--epochs", "1", "-o", str(tmp_path / "chart.png")])
    runpy.run_path(str(root / "examples/digits.py"))
    accuracies = [float(line.split("%")[0].split()[-1]) for line in capsys.readouterr().out.splitlines()[:4]]
    assert min(accuracies) > 50
    assert (tmp_path / "chart.png").stat().st_size > 10_000


@pytest.mark.parametrize("on_rtl", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_after_sharing_every_node_does_every_task(root, monkeypatch, device, on_rtl):
    monkeypatch.syspath_prepend(root / "examples/policy")
    policy = runpy.run_path(str(root / "examples/policy/policy.py"))
    recipe = policy["RECIPE"]
    trainer = d1.Trainer(device((2, 2)), recipe) if on_rtl else Model(replace(recipe, format="float32"), 4)
    scores, own = policy["main"](trainer), np.eye(4, dtype=bool)
    assert scores["practise"][own].max() < 0.1 < scores["imitate"][own].min()
    assert scores["share"].max() < 0.1 < scores["practise"][~own].min()
