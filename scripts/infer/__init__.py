"""Run a neural network from DRAM on a mesh of D1 nodes, and report where the cycles went."""

import argparse
from pathlib import Path
from typing import cast

from ...hw.config import NodeConfig
from ...sim.d1 import Device, Dram
from ...sim.tools.errors import UsageError
from .. import options
from ..interrupts import exiting_at_ctrl_c

NODE = "d1_node"
FILES = ("csv", "timeline", "roofline", "outputs")
"""The options that name a file to write."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an ONNX file, a folder, or a Hugging Face name such as owner/model")
    given = parser.add_mutually_exclusive_group().add_argument
    given("--text", metavar="T", help="for a model with a tokenizer; a Llama-family model continues it")
    given("--image", type=Path, metavar="FILE", help="for a model that takes a picture")
    given("--inputs", type=Path, metavar="FILE.npz", help="arrays, by the names of the model's inputs")
    add("--tokens", type=int, metavar="N", help="how many to add to the text; default: 1")
    formats = "of the weights: bfloat16, cfloat8 (which is cfloat8_143) or cfloat8_152"
    add("--format", default="bfloat16", metavar="F", help=f"{formats}; default: %(default)s")
    backends = "golden gives the same bits from numpy, but no cycles; default: rtl"
    add("--backend", choices=("rtl", "golden"), default="rtl", help=backends)
    add("--fallback", choices=("host",), help="run the operators that are not supported in numpy")
    add("--plan", action="store_true", help="print how the work would be shared, and run nothing")

    add = parser.add_argument_group("the device").add_argument
    dram = Dram()
    add("--chip", default="d1", help="only d1")
    add("--mesh", type=options.mesh, default="2x2", metavar="WxH", help="columns and rows; default: 2x2")
    add("--dram-ports", type=int, default=1, metavar="N", help="at most one for each row; default: 1")
    for name, kind, default, unit, meaning in (
        ("latency", int, dram.latency, "CYCLES", "of the memory"),
        ("rate", float, dram.bytes_per_cycle, "BYTES", "a cycle, at each port"),
        ("size", options.size, dram.size, "BYTES", "behind each port, such as 512MB"),
    ):
        add(f"--dram-{name}", type=kind, default=default, metavar=unit, help=f"{meaning}; default: {default}")
    options.add_parameters(parser)

    add = parser.add_argument_group("the results").add_argument
    add("--json", action="store_true", help="print one object, with the results and the report")
    add("--csv", type=Path, metavar="FILE", help="write the report's rows")
    add("--timeline", type=Path, metavar="FILE", help="write the operators and the tasks for Perfetto")
    add("--roofline", type=Path, metavar="FILE", help="draw a roofline, as .png, .svg or .pdf")
    add("--outputs", type=Path, metavar="FILE.npz", help="write the model's outputs")


def _check(arguments: argparse.Namespace) -> None:
    """Refuses options that conflict, before anything is downloaded."""
    if arguments.chip != "d1":
        raise UsageError(f"models run only on the D1: --chip must be d1, not {arguments.chip!r}")
    if arguments.tokens is not None and arguments.text is None:
        raise UsageError("--tokens needs --text")
    if arguments.tokens is not None and arguments.tokens < 1:
        raise UsageError(f"--tokens must be at least 1, not {arguments.tokens}")
    for name in (*FILES, "fallback"):
        if arguments.plan and getattr(arguments, name):
            raise UsageError(f"--plan runs nothing, so it cannot go with --{name}")
    for name in ("timeline", "roofline"):
        if arguments.backend == "golden" and getattr(arguments, name):
            raise UsageError(f"--{name} needs cycles, which only --backend rtl counts")
    read = (Path(arguments.model), arguments.image, arguments.inputs, arguments.config)
    taken = [_real(path) for path in read if path]
    for name in FILES:
        if path := getattr(arguments, name):
            if _real(path) in taken:
                raise UsageError(f"--{name} would overwrite {path}")
            taken.append(_real(path))


def _real(path: Path) -> Path:
    try:
        return path.resolve()
    except RuntimeError:
        raise UsageError(f"{path} is a loop of symbolic links") from None


def _device(arguments: argparse.Namespace) -> Device:
    """The DRAM's ports are spread evenly down the mesh's east edge. Nothing is built until a model runs."""
    ports, rows = arguments.dram_ports, arguments.mesh[1]
    if not 1 <= ports <= rows:
        raise UsageError(f"--dram-ports must be from 1 to the mesh's number of rows, {rows}, not {ports}")
    places = [port * rows // ports for port in range(ports)]
    dram = Dram(places, arguments.dram_size, arguments.dram_latency, arguments.dram_rate)
    return Device(arguments.mesh, cast(NodeConfig, options.configs(arguments, [NODE])[NODE]), dram)


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    with _device(arguments) as device:
        with exiting_at_ctrl_c():
            from .running import infer  # It needs the `nn` extra, which no other verb does.
        return infer(arguments, device)
