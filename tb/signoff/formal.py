"""Lists the proofs, and runs one with SymbiYosys."""

import time
from dataclasses import dataclass
from pathlib import Path

from ...sim.tools.cache import say
from ...sim.tools.outputs import Folder, header, scratch
from ...sim.tools.toolchain import YOSYS, python_tool
from .proofs import common, noc, peripheral, tensix
from .proofs.harness import Harness

TIME_LIMIT_SECONDS = 1800
COVER_CYCLES = 64
TASKS = ("prove", "cover")
PREPARE = (
    *("prep -flatten -top top", "delete -port top/rst", "setundef -undriven -zero"),
    # At the level of gates, the bits that a harness holds constant drop out of wide registers.
    *("memory", "opt -full", "techmap", "opt -full"),
)
_PDR = "pdr"
_MERGE_AND_PDR = "scorr; dc2; pdr"
"""First merges the registers that are provably equal, which PDR is slow to find for itself."""


@dataclass(frozen=True)
class Proof:
    harness: type[Harness]
    blocks: tuple[str, ...]
    """Those that it is about, or that are built of what it is about."""
    engine: str = _PDR
    """The commands of ABC that prove it."""


PROOFS = {
    "queue": Proof(common.QueueKeepsOrder, ("sram", "tensix_riscv")),
    "registers": Proof(common.CopiesReadAsOneMemory, ("d1_scalar",)),
    "arbiter": Proof(common.ArbiterIsFair, ("router", "mesh", "tensix_noc", "tensix_dram", "d1_dram")),
    "banks": Proof(common.BanksAreSharedFairly, ("sram",)),
    "ecc": Proof(common.EccCorrectsOneAndDetectsTwo, ("sram",)),
    "crossbar": Proof(common.SramReturnsTheLastWrite, ("sram",)),
    "bursts": Proof(peripheral.BurstsCoverTheirRow, ("matmul_axi",)),
    "ram_fifo": Proof(peripheral.RamFifoKeepsOrder, ("matmul_axi",)),
    "credits": Proof(noc.CreditsNeverOverflow, ("router", "mesh", "tensix_noc", "tensix_dram", "d1_dram")),
    "pool": Proof(noc.PoolKeepsItsReserve, ("router", "mesh", "tensix_noc", "tensix_dram", "d1_dram")),
    "delivery": Proof(noc.RouterDeliversOnce, ("router", "mesh"), _MERGE_AND_PDR),
    "counters": Proof(tensix.CountersWrap, ("circular_buffer",)),
    "pointers": Proof(tensix.PointersWrap, ("circular_buffer",)),
    "assignments": Proof(tensix.PointersAreAssigned, ("circular_buffer",)),
}


@dataclass(frozen=True)
class Result:
    proved: bool
    covered: bool
    seconds: float


def models(harness: type[Harness]) -> dict[str, str]:
    """For each task. Amaranth is not safe in threads, so this is apart from `prove`."""
    return {task: harness().convert(cover=task == "cover") for task in TASKS}


def _script(task: str, prover: str) -> str:
    """ABC has no mode for covers, so it looks for a run that breaks the claim that there is none."""
    mode, engine = (
        (["mode prove"], prover) if task == "prove" else (["mode bmc", f"depth {COVER_CYCLES}"], "bmc3")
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


def _publish(staging: Path, folder: Path) -> None:
    script = folder / "prove.sby"
    held_a_proof = script.is_file() and header(rb".*\nread_rtlil prove\.il\nprep -flatten -top top\n")(script)

    def is_of_a_proof(path: Path) -> bool:
        first = path.relative_to(folder).parts[0]
        return held_a_proof and first.removesuffix(".il").removesuffix(".sby") in TASKS

    with Folder(folder, is_of_a_proof, root=folder.parent) as output:
        output.place_all(staging)
        output.remove_earlier()


def prove(name: str, models: dict[str, str], folder: Path) -> Result:
    """Leaves each task's log, and any run that it found, in `folder`."""
    say(f"Proving {name}")
    prover = PROOFS[name].engine if name in PROOFS else _PDR
    verdicts, start = {}, time.perf_counter()
    with scratch(folder) as staging:
        try:
            for task, model in models.items():
                (staging / f"{task}.il").write_text(model, encoding="utf-8")
                (staging / f"{task}.sby").write_text(_script(task, prover), encoding="utf-8")
                tools = ("--yosys", "yosys", "--abc", "yosys-abc", "--witness", "yosys-witness")
                YOSYS.run(python_tool("yowasp-sby"), *tools, f"{task}.sby", cwd=staging)
                verdicts[task] = (staging / task / "status").read_text(encoding="utf-8").split()[0]
        finally:
            _publish(staging, folder)
    return Result(verdicts["prove"] == "PASS", verdicts["cover"] == "FAIL", time.perf_counter() - start)
