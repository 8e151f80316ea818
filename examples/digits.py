"""Trains a perceptron on the RTL in three narrow formats, and in FP32 numpy: python examples/digits.py"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from dojix.sim import d1
from dojix.sim.charts import save_chart
from dojix.sim.d1 import digits
from dojix.sim.d1.trainer import sram_bytes
from dojix.sim.golden.training import Model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=digits.EPOCHS, choices=range(1, 101), metavar="1-100")
parser.add_argument("-o", "--output", type=Path, default=Path("build/digits.png"))
arguments = parser.parse_args()
arguments.output.parent.mkdir(parents=True, exist_ok=True)

figure = Figure(figsize=(11, 4.2), layout="constrained")
loss, sram = figure.subplots(1, 2)
for recipe in digits.RECIPES.values():
    on_rtl = recipe.format != "float32"
    with d1.Device(digits.MESH) as device:
        trainer = d1.Trainer(device, recipe) if on_rtl else Model(recipe, digits.NODES)
        result = digits.learn(trainer, arguments.epochs)
    name = f"{recipe.format}, {recipe.rounding if on_rtl else 'numpy'}"
    parts = sram_bytes(recipe, digits.TRAINING_SAMPLES // digits.NODES)
    print(f"{name:24} {result.accuracy:.1%} of held-out digits, {sum(parts.values()):,} bytes a node")
    loss.semilogy(result.losses, linewidth=1, label=f"{name}: {result.accuracy:.1%}")
    left = 0
    for colour, (part, size) in zip(("#26415e", "#6b9ac4", "#d9d9d9"), parts.items(), strict=True):
        sram.barh(name, size / 1024, left=left / 1024, color=colour, label=None if on_rtl else part)
        left += size

loss.set(xlabel="step", ylabel="training loss", title="Loss, and accuracy on held-out digits")
sram.set(xlabel="KiB", title="SRAM for data on each node")
sram.invert_yaxis()
loss.legend()
sram.legend(loc="upper center", bbox_to_anchor=(0.4, -0.14), ncols=3, frameon=False)
print(f"Chart: {save_chart(figure, arguments.output)}")
