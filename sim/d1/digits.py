"""Learning scikit-learn's handwritten digits, which are UCI's, by E. Alpaydin and C. Kaynak (CC BY 4.0)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from ..golden.training import Model, Recipe
from ..runtime.sizes import ceil_div
from .trainer import Trainer
from .types import Floats

MESH = (2, 2)
NODES = 4
SIZES = (64, 63, 10)
TRAINING_SAMPLES = 1408
"""Eleven steps of 32 on each node. The other 389 are held out."""
EPOCHS = 16
RATE = 0.3
RECIPES = {
    "fp32": Recipe(sizes=SIZES, format="float32"),
    "bfloat16": Recipe(sizes=SIZES, format="bfloat16"),
    "cfloat8_nearest": Recipe(sizes=SIZES, format="cfloat8_143"),
    "cfloat8": Recipe(sizes=SIZES, format="cfloat8_143", rounding="stochastic"),
}
"""The first is for the `Model` alone."""


class Result(NamedTuple):
    losses: Floats
    """Before each step."""
    accuracy: float
    """On the held-out digits."""


def load() -> tuple[Floats, NDArray[np.int64]]:
    """Shuffled, and with the training samples' mean taken from every image."""
    from sklearn.datasets import load_digits  # Slow to import.

    bunch: Any = load_digits()
    images = bunch.data
    labels = bunch.target
    order = np.random.default_rng(0).permutation(len(labels))
    images = images[order] / images.max()
    return (images - images[:TRAINING_SAMPLES].mean(axis=0)).astype(np.float32), labels[order]


def learn(trainer: Trainer | Model, epochs: int = EPOCHS) -> Result:
    """Trains on the digits.

    The samples are shuffled among the nodes for each epoch, and the rate decays linearly.
    """
    images, labels = load()
    rng = np.random.default_rng(1)
    losses = []
    for epoch in trange(epochs, desc=trainer.recipe.format, unit="epoch", delay=2, leave=False):
        by_node = rng.permutation(TRAINING_SAMPLES).reshape(NODES, -1)
        targets = np.eye(SIZES[-1])[labels[by_node]]
        losses.append(trainer.fit(images[by_node], targets, rate=RATE * (1 - epoch / epochs)).mean(axis=1))
    held_out = np.arange(TRAINING_SAMPLES, len(labels))
    by_node = np.resize(held_out, (NODES, ceil_div(len(held_out), NODES)))
    guesses = trainer.predict(images[by_node]).argmax(axis=-1).ravel()[: len(held_out)]
    return Result(np.concatenate(losses), float(np.mean(guesses == labels[held_out])))
