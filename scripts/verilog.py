"""Emit blocks as Verilog."""

import argparse
import os
import signal
import sys
from collections.abc import Mapping
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache
from multiprocessing import active_children, parent_process
from pathlib import Path
from threading import Thread

from tqdm import tqdm

from ..hw.config import Config
from ..sim import drivers
from ..sim.catalogue import BLOCKS
from ..sim.tools.cache import say
from ..sim.tools.errors import ToolError
from ..sim.verilog.emit import Design, Emitter, Origin
from ..sim.verilog.equivalence import unproved
from ..sim.verilog.export import check_prefix, export
from ..sim.verilog.initial_values import without_initial_values
from . import options

_Converted = tuple[Design, dict[str, Origin]]
_TICK_SECONDS = 0.25
_BAR = "Converting {percentage:3.0f}%|{bar}| {remaining} left"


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


@cache
def _workers_emitter() -> Emitter:
    return Emitter()


def _convert(name: str, config: Config, prefix: str) -> _Converted:
    if not sys.stderr.isatty():  # A terminal has the bar.
        say(f"Converting {name}")
    return BLOCKS[name].convert_with_origins(config, prefix, _workers_emitter())


def _wait_with_bar(futures: Mapping[str, Future[_Converted]], workers: int) -> None:
    """Waits for the blocks, which run in this order, and raises the first error that any of them does."""
    left = {name: float(BLOCKS[name].seconds) for name in futures}
    total = sum(left.values())
    with tqdm(total=total, bar_format=_BAR, smoothing=0, leave=False, disable=None) as bar:
        while left:
            finished, _ = wait(futures.values(), _TICK_SECONDS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            left = {name: seconds for name, seconds in left.items() if futures[name] not in finished}
            for running in list(left)[:workers]:
                left[running] = max(left[running] - _TICK_SECONDS, _TICK_SECONDS)
            bar.update(total - sum(left.values()) - bar.n)


def _convert_all(configs: Mapping[str, Config], prefix: str) -> dict[str, _Converted]:
    """Converts the blocks in parallel, in processes because Amaranth is not thread-safe."""
    order = sorted(configs, key=lambda name: -BLOCKS[name].seconds)
    workers = min(len(configs), len(os.sched_getaffinity(0)))
    others = set(active_children())
    with ProcessPoolExecutor(workers, initializer=_prepare_worker) as pool:
        try:
            futures = {name: pool.submit(_convert, name, configs[name], prefix) for name in order}
            _wait_with_bar(futures, workers)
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
