"""Builds ResNet-18 as an ONNX file, for `dojix infer` to classify photographs: python examples/resnet18.py"""

import argparse
import shlex
from pathlib import Path

from dojix.sim.nn import ModelError, resnet18
from dojix.sim.tools.outputs import Folder, scratch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", type=Path, default=Path("build/resnet18.onnx"))
output = parser.parse_args().output

try:
    model = resnet18.pretrained()  # timm's weights, with each batch norm still an operator of its own.
    with scratch(output.parent) as staging, Folder(output.parent) as folder:
        (staging / "model").write_bytes(model.SerializeToString())
        output = folder.place(staging / "model", output.name)  # Beside a file of yours, and not over it.
except (ModelError, OSError) as error:
    parser.exit(1, f"{error}\n")

print(f"Wrote {output}. To classify a photograph of a temple, which is ImageNet's class 442, a bell cote:")
print(shlex.join(["dojix", "infer", str(output), "--image", str(resnet18.PHOTOGRAPHS[0])]))
