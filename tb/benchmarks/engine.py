"""The same programs on the native engine and on stock Verilator, turn about. They must agree."""

import runpy
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ...sim import d1, metal, nn
from ...sim.d1 import mesh
from ...sim.d1.build import SOFTWARE, build
from ...sim.engine.native.instance import VerilatedInstance, instances_from
from ...sim.metal import matmul
from ...sim.tools.cache import say
from ...sim.tools.errors import ToolError
from .workloads import encoder

TURNS = 3
SIZE = 256
"""The side of each matrix."""
TOKENS = 16
SCALAR_PROGRAM = SOFTWARE / "benchmarks/scalar/lists.c"
SOFTMAX = Path(__file__).parents[2] / "examples/metal/softmax/softmax.py"


class Timed(NamedTuple):
    """The `seconds` are the whole run's, with the host's checks, but not those of compiling its programs."""

    result: object
    cycles: int
    seconds: float


def _matrices() -> np.ndarray:
    return np.random.default_rng(SIZE).standard_normal((2, SIZE, SIZE), np.float32)


def d1_gemm() -> Timed:
    with d1.Device((1, 1)) as device:
        product, run = device.matmul(*_matrices())
    return Timed((product.tobytes(), run.counters), run.cycles, run.seconds)


def d1_minilm_layer() -> Timed:
    with TemporaryDirectory(prefix="dojix-") as folder, d1.Device((1, 1)) as device:
        inputs = encoder.write_layer(path := Path(folder) / "layer.onnx", TOKENS)
        outputs, report = nn.load(path).run(device, inputs, compare=False)
    assert report.cycles
    return Timed(outputs["y"].tobytes(), report.cycles, report.seconds)


def d1_scalar() -> Timed:
    config = d1.NodeConfig()
    program = build([SCALAR_PROGRAM], config, threads=config.threads)
    started = time.perf_counter()
    outcome = mesh.run(program, config=config, threads=config.threads)
    seconds = time.perf_counter() - started
    if outcome.status:
        raise ToolError(f"{SCALAR_PROGRAM.name}: {outcome.failure or f'exit status {outcome.status}'}")
    return Timed((outcome.output, [thread.retired for thread in outcome.threads]), outcome.cycles, seconds)


def tensix_matmul() -> Timed:
    with metal.Device((1, 1)) as device:
        a, b = (device.tensor(each, "bfloat16") for each in _matrices())
        out = device.empty(a.shape, a.format)
        run = device.run(matmul.tile_at_a_time(a, b, out))
        return Timed(out.numpy().tobytes(), run.cycles, run.seconds)


def tensix_softmax() -> Timed:
    softmax = runpy.run_path(str(SOFTMAX))["softmax"]
    with metal.Device((1, 1)) as device:
        out, run = softmax(device, device.tensor(_matrices()[0], "bfloat16"))
        return Timed(out.numpy().tobytes(), run.cycles, run.seconds)


def compare(program: Callable[[], Timed]) -> tuple[float, float]:
    """The cycles a second of the engine and of Verilator. They take turns, as a host's speed drifts."""
    ours, theirs = [], []
    for turn in range(TURNS):
        say(f"Running {program.__name__} on both, turn {turn + 1} of {TURNS}")
        ours.append(program())
        with instances_from(VerilatedInstance):
            theirs.append(program())
    if any((run.result, run.cycles) != (ours[0].result, ours[0].cycles) for run in (*ours, *theirs)):
        raise ToolError(f"{program.__name__}: the engine and Verilator differ in the result or the cycles")
    engine, verilator = (median(run.cycles / run.seconds for run in runs) for runs in (ours, theirs))
    return engine, verilator


def measure(folder: Path) -> dict[str, float]:
    if not SOFTMAX.exists():
        raise ToolError("the benchmark `engine` runs one of the examples, so it needs a clone of Dojix")
    figures = {}
    ratios = []
    for program in (d1_gemm, d1_minilm_layer, d1_scalar, tensix_matmul, tensix_softmax):
        engine, verilator = compare(program)
        ratios.append(engine / verilator)
        figures[f"engine_{program.__name__}_cycles_per_second"] = engine
        figures[f"engine_{program.__name__}_vs_verilator"] = ratios[-1]
    return {"engine_vs_verilator": geometric_mean(ratios), **figures}
