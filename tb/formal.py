"""Lists the proofs, and runs one with SymbiYosys."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from ..sim.engine.cache import exclusive, say
from ..sim.engine.toolchain import YOSYS, python_tool
from .proofs import common, noc, tensix
from .proofs.harness import Harness

TIME_LIMIT_SECONDS = 1800
COVER_CYCLES = 64
PREPARE = (
    *("prep -flatten -top top", "delete -port top/rst", "setundef -undriven -zero"),
    # At the level of gates, the bits that a harness holds constant drop out of wide registers.
    *("memory", "opt -full", "techmap", "opt -full"),
)


@dataclass(frozen=True)
class Proof:
    harness: type[Harness]
    blocks: tuple[str, ...]
    """Those that it is about, or that are built of what it is about."""


PROOFS = {
    "queue": Proof(common.QueueKeepsOrder, ("sram", "tensix_riscv")),
    "registers": Proof(common.CopiesReadAsOneMemory, ("d1_scalar",)),
    "arbiter": Proof(common.ArbiterIsFair, ("sram", "router", "mesh", "tensix_noc", "tensix_dram")),
    "ecc": Proof(common.EccCorrectsOneAndDetectsTwo, ("sram",)),
    "crossbar": Proof(common.SramReturnsTheLastWrite, ("sram",)),
    "credits": Proof(noc.CreditsNeverOverflow, ("router", "mesh", "tensix_noc", "tensix_dram")),
    "delivery": Proof(noc.RouterDeliversOnce, ("router", "mesh")),
    "counters": Proof(tensix.CountersWrap, ("circular_buffer",)),
    "pointers": Proof(tensix.PointersWrap, ("circular_buffer",)),
}


@dataclass(frozen=True)
class Result:
    proved: bool
    covered: bool
    seconds: float


def models(harness: type[Harness]) -> dict[str, str]:
    """For each task. Amaranth is not safe in threads, so this is apart from `prove`."""
    return {task: harness().convert(cover=task == "cover") for task in ("prove", "cover")}


def _script(task: str) -> str:
    """ABC has no mode for covers, so it looks for a run that breaks the claim that there is none."""
    mode, engine = (
        (["mode prove"], "pdr") if task == "prove" else (["mode bmc", f"depth {COVER_CYCLES}"], "bmc3")
    )
    sections = {
        "options": [
            *mode,
            "expect pass,fail,timeout",
            f"timeout {TIME_LIMIT_SECONDS}",
            "aigsmt none",
            "vcd_sim on",
        ],
        "engines": [f"abc {engine}"],
        "script": [f"read_rtlil {task}.il", *PREPARE],
        "files": [f"{task}.il"],
    }
    return "".join("\n".join([f"[{name}]", *lines, ""]) for name, lines in sections.items())


def prove(name: str, models: dict[str, str], folder: Path) -> Result:
    """Leaves each task's log, and any run that it found, in `folder`."""
    verdicts = {}
    with exclusive(folder.with_suffix(".lock"), f"proving in {folder}"):
        say(f"Proving {name}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        start = time.perf_counter()
        for task, model in models.items():
            (folder / f"{task}.il").write_text(model)
            (folder / f"{task}.sby").write_text(_script(task))
            tools = ("--yosys", "yosys", "--abc", "yosys-abc", "--witness", "yosys-witness")
            YOSYS.run(python_tool("yowasp-sby"), *tools, f"{task}.sby", cwd=folder)
            verdicts[task] = (folder / task / "status").read_text().split()[0]
    return Result(verdicts["prove"] == "PASS", verdicts["cover"] == "FAIL", time.perf_counter() - start)
