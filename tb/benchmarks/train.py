"""A perceptron learns the digits on 2×2 nodes. The final weights are checked bit for bit."""

import time
from functools import partial
from pathlib import Path

import numpy as np

from ...sim.d1 import Device, Trainer, digits
from ...sim.d1.trainer import sram_bytes
from ...sim.golden.all_reduce import all_reduce
from ...sim.golden.training import Model
from ...sim.tools.errors import ToolError
from ...sim.tools.process import in_parallel


def train(name: str) -> dict[str, float]:
    recipe = digits.RECIPES[name]
    model = Model(recipe, digits.NODES, partial(all_reduce, mesh=digits.MESH))
    result = digits.learn(model)
    figures = {"sram_bytes": sum(sram_bytes(recipe, digits.TRAINING_SAMPLES // digits.NODES).values())}
    if recipe.format != "float32":
        with Device(digits.MESH) as device:
            result = digits.learn(trainer := Trainer(device, recipe))
            if not all(map(np.array_equal, trainer.weights(), model.weights())):
                raise ToolError(f"the weights trained in {name} differ from the golden model's")
        figures["cycles_per_step"] = sum(run.cycles for run in trainer.runs[:-1]) // len(result.losses)
    return {
        f"digits_{name}_{figure}": value for figure, value in {"accuracy": result.accuracy, **figures}.items()
    }


def measure(folder: Path) -> dict[str, float]:
    started = time.perf_counter()
    figures = {name: value for each in in_parallel(train, digits.RECIPES) for name, value in each.items()}
    return figures | {"digits_seconds": time.perf_counter() - started}
