"""Emit blocks as Verilog."""

import argparse
import os
import signal
from collections.abc import Mapping
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from multiprocessing import active_children, parent_process
from pathlib import Path
from threading import Thread

from ..hw.config import Config
from ..sim import drivers
from ..sim.catalogue import BLOCKS
from ..sim.tools.cache import say
from ..sim.tools.errors import ToolError
from ..sim.verilog.emit import Design, Origin
from ..sim.verilog.equivalence import unproved
from ..sim.verilog.export import check_prefix, export
from ..sim.verilog.initial_values import without_initial_values
from . import options

_Converted = tuple[Design, dict[str, Origin]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_parameters(parser)
    parser.add_argument(
        "--prefix", default="dojix", metavar="NAME", help="starts every module's name; default: dojix"
    )
    parser.add_argument(
        "--no-initial-values",
        action="store_true",
        help="leaves out the power-up values of registers and RAMs, as for an ASIC",
    )
    parser.add_argument(
        "--prove",
        action="store_true",
        help="first proves with Yosys that the Verilog equals Amaranth's RTLIL",
    )
    options.add_output(parser, Path("build/verilog"))


def _exit_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Thread(target=_exit_with_parent, daemon=True).start()


def _convert(name: str, config: Config, prefix: str) -> _Converted:
    say(f"Converting {name}")
    return BLOCKS[name].convert_with_origins(config, prefix)


def _convert_all(configs: Mapping[str, Config], prefix: str) -> dict[str, _Converted]:
    """Converts the blocks in parallel, in processes because Amaranth is not thread-safe."""
    order = sorted(configs, key=lambda name: not BLOCKS[name].is_part)[::-1]  # The slowest first.
    workers = min(len(configs), len(os.sched_getaffinity(0)))
    others = set(active_children())
    with ProcessPoolExecutor(workers, initializer=_prepare_worker) as pool:
        try:
            futures = {name: pool.submit(_convert, name, configs[name], prefix) for name in order}
            return {name: futures[name].result() for name in configs}
        except BrokenProcessPool:
            raise ToolError(
                "a process that was converting a block was killed, perhaps for lack of memory"
            ) from None
        except BaseException:
            for worker in set(active_children()) - others:  # The pool would wait for them to finish.
                worker.terminate()
            raise


def run(arguments: argparse.Namespace) -> int:
    prefix = check_prefix(arguments.prefix)
    converted = _convert_all(options.configs(arguments, arguments.blocks), prefix)
    designs = {}
    for name, (design, origins) in converted.items():
        if arguments.prove and (modules := unproved(design, origins)):
            raise ToolError(
                f"Yosys could not prove that {' or '.join(modules)} equals its RTLIL, so nothing was written"
            )
        designs[name] = without_initial_values(design) if arguments.no_initial_values else design
    export(designs, arguments.output, prefix)
    drivers.export(designs, arguments.output)
    proved = ", proved equal to their RTLIL" if arguments.prove else ""
    for name, design in designs.items():
        print(f"{arguments.output / name}.f: top {design.top.name}, {len(design.modules)} files{proved}")
    return 0
