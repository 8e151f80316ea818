"""Runs a block's testbench on its emitted Verilog."""

import pickle
import re
import shlex
import shutil
import signal
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ...hw.config import Config
from ...sim.catalogue import BLOCKS, EMITTER
from ...sim.settings import differences
from ...sim.tools.cache import say
from ...sim.tools.errors import ToolError
from ...sim.tools.gtkwave import is_waves_file
from ...sim.tools.outputs import Folder, header, scratch
from ...sim.verilog.emit import Design
from ..kit.cases import CASES, JOB_VARIABLE, Case, Job, Top
from ..kit.shell import Shell
from ..kit.view import Section
from ..results import Outcome, Verdict, read_verdicts
from .discovery import FIRST_MODULE, declared_in
from .simulator import SIMULATORS, Icarus, Prebuilt, Simulator, bytecode_folder
from .waves import write_save_file

DEFAULT_SEED = 1
SHORT_TEST = "showcase"
DEFAULT_FOLDER = Path("build/sim")
TYPICAL_COST = 600_000
"""About the mean `cost` of the regressions' simulations."""
_OVERHEAD = 200_000
_RUN_FILES = ("job.pickle", "log.txt", "results.xml", "coverage.dat", "lines.info")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGHUP)


def testbench(block: str) -> str:
    return f"dojix.tb.{BLOCKS[block].testbench}"


def regression(block: str, instead: Config | None = None) -> Sequence[Config]:
    """The small configurations that the block's testbench lists, unless there is one to run `instead`."""
    try:
        listed = import_module(f"{testbench(block)}.{FIRST_MODULE}").REGRESSION
    except Exception as error:  # Whatever a testbench raises as it is imported.
        raise ToolError(f"{testbench(block)} cannot start: {error!r}") from error
    return [instead] if instead else listed


def cases(module: str, config: Config) -> dict[str, Case]:
    """The cases of a module, or of every module in a package, that apply at `config`."""
    declared = declared_in(module)
    if twice := [name for name, count in Counter(case.name for case in declared).items() if count > 1]:
        raise ValueError(f"{module} has two cases named {twice[0]}")
    return {case.name: case for case in declared if case.when(config)}


def by_top(chosen: Iterable[Case]) -> dict[Top | None, list[str]]:
    """The names of cases, by what they run on. Each group is one simulation."""
    groups: dict[Top | None, list[str]] = {}
    for case in chosen:
        groups.setdefault(case.top, []).append(case.name)
    return groups


def plan(block: str, config: Config) -> list[tuple[Config, Top | None, list[str]]]:
    """Each simulation of the block's cases at `config`."""
    return [(config, *group) for group in by_top(cases(testbench(block), config).values()).items()]


def design_for(block: str, config: Config, top: Top | None) -> Design:
    """A shell's is the whole block's, which `simulate` stubs out."""
    if top is None or isinstance(top, Shell):
        return BLOCKS[block].design(config)
    return EMITTER.emit_with_origins(top(config), f"{block}_{top.__name__.lower()}")[0]


def cost(design: Design, top: Top | None) -> int:
    """A guide to how long `simulate` takes: the bytes of Verilog that it builds, and an overhead."""
    built = top.kept(design) if isinstance(top, Shell) else design.modules
    return _OVERHEAD + sum(len(design.modules[name].text) for name in built)


def view(block: str, config: Config) -> Sequence[Section]:
    """What the block's waves open on, from the `view.py` of its testbench."""
    return import_module(f"{testbench(block)}.view").view(config)


def short_test_top(block: str) -> Top | None:
    return next((case.top for case in declared_in(testbench(block)) if case.name == SHORT_TEST), None)


def replay_command(block: str, config: Config, seed: int, test: str) -> str:
    parameters = [word for text in differences(config) for word in ("--set", text)] or ["--preset", "default"]
    # After `make sim` the command is in .venv/, and not on PATH.
    program = Path(sys.executable).with_name("dojix")
    if shutil.which("dojix") == str(program):
        program = Path("dojix")
    elif program.is_relative_to(Path.cwd()):
        program = program.relative_to(Path.cwd())
    return shlex.join(
        [str(program), "sim", block, *parameters, "--seed", str(seed), "--test", test, "--waves"]
    )


def _show_progress(block: str, line: str) -> None:
    if started := re.search(r"running [\w.]+\.(\w+) (\(\d+/\d+\))", line):
        say(f"  {block} {started[2]} {started[1]}")


def _is_of_a_run(path: Path) -> bool:
    return path.name in _RUN_FILES or is_waves_file(path) or header(rb'{"covered": ')(path)


def _publish(staging: Path, outcome: Outcome, design: Design, sections: Sequence[Section]) -> Outcome:
    """Moves a run's files to its folder, and gives any trace a save file."""
    with Folder(outcome.folder, _is_of_a_run, root=outcome.folder.parent) as folder:
        files = folder.place_all(staging)
        if trace := files.get(f"{outcome.block}.fst"):
            files[f"{outcome.block}.gtkw"] = write_save_file(
                folder, trace, design, sections, outcome.verdicts
            )
        folder.remove_earlier()
    return replace(outcome, files=files)


def _run(process: Prebuilt, folder: Path) -> str:
    """Returns its log. Python does not make damaged bytecode again, so the cache's is dropped for it."""
    process.run()
    if re.search(rb"marshal data|EOF read where", (log := folder / "log.txt").read_bytes()):
        say("The cache's bytecode is damaged, and will be made again")
        for path in bytecode_folder().rglob("*.pyc"):
            path.unlink(missing_ok=True)
        process.run()
    return log.read_text(encoding="utf-8")


def simulate(
    block: str,
    config: Config,
    *,
    module: str | None = None,
    tests: Sequence[str] | None = None,
    seed: int = DEFAULT_SEED,
    waves: bool = False,
    folder: Path = DEFAULT_FOLDER,
    design: Design | None = None,
    simulator: Simulator = SIMULATORS["verilator"],
    cover: Mapping[str, str] | None = None,
    name_tests: bool = True,
) -> Outcome:
    """Runs `tests`, which share one top, from `module`: by default, the first group of the block's testbench.

    The log, and any trace, go into a folder below `folder`. `design` stands in for the block's own. With
    `name_tests`, each test is announced as it starts.
    """
    own_testbench, module = module is None, module or testbench(block)
    outcome = Outcome(block, config, [], folder)
    try:
        declared = cases(module, config)
    except Exception as error:  # Whatever a testbench raises as it is imported is its verdict.
        return replace(
            outcome, verdicts=[Verdict("import", f"{module} cannot start: {error!r}", is_error=True)]
        )
    if tests is None:
        tests = next(iter(by_top(declared.values()).values()), [])
    if not tests:
        return replace(outcome, verdicts=[Verdict("collect", f"{module} has no test to run", is_error=True)])

    top = declared[tests[0]].top if tests[0] in declared else None
    design = design or design_for(block, config, top)
    if isinstance(top, Shell):
        design = top.around(design)
    run = folder / f"{block}-{zlib.crc32(repr((config, module, design.top.name)).encode()):08x}"
    outcome = replace(outcome, folder=run, top=top.__name__ if top else None)
    model, *arguments = simulator.command(design, seed=seed, trace=f"{block}.fst" if waves else None)
    if not simulator.brief:
        say(f"Simulating {block} ({outcome.parameters}), seed {seed}")
    modules = dict.fromkeys(declared[test].module if test in declared else module for test in tests)
    with scratch(run) as staging:
        (staging / "job.pickle").write_bytes(
            pickle.dumps(Job(config, design.top.ports + design.top.probes, seed, tests, cover or {}))
        )
        process = Prebuilt(
            Path(model),
            top=design.top.name,
            module=",".join(modules),
            folder=staging,
            arguments=arguments,
            environment={
                **simulator.environment,
                JOB_VARIABLE: "job.pickle",
                "COCOTB_RESULTS_FILE": "results.xml",
                "COCOTB_RANDOM_SEED": str(seed),
                "COCOTB_TEST_FILTER": rf"\.({'|'.join(map(re.escape, tests))})$",
            },
            on_line=partial(_show_progress, block) if name_tests and not simulator.brief else lambda _: None,
        )
        try:
            log = _run(process, staging)
            verdicts = read_verdicts(staging, tests)
            if process.status and not any(verdict.failure for verdict in verdicts):
                failure = f"the simulator ended with status {process.status}"
                verdicts.append(Verdict("exit", failure, is_error=True))
            stopped = -process.status in _STOP_SIGNALS or bool(
                re.search("KeyboardInterrupt|MemoryError", log)
            )
            outcome = replace(outcome, verdicts=verdicts, stopped=stopped)
        finally:
            # A view is for the top that the short test runs on, and a trace that was cut short is unreadable.
            is_complete = bool(outcome.verdicts) and not any(each.is_error for each in outcome.verdicts)
            has_view = waves and own_testbench and is_complete and top is short_test_top(block)
            outcome = _publish(staging, outcome, design, view(block, config) if has_view else [])

    def explained(verdict: Verdict) -> Verdict:
        if not verdict.failure:
            return verdict
        lines = [
            f"{block} {verdict.test} failed with seed {seed}, {verdict.failure}",
            f"Log:    {outcome.files['log.txt']}",
        ]
        if own_testbench:
            replay = replay_command(block, config, seed, verdict.test)
            if isinstance(simulator, Icarus):
                replay = replay.removesuffix("--waves") + "--simulator icarus"
            lines.append(f"Replay: {replay}")
        return replace(verdict, failure="\n".join(lines))

    return replace(outcome, verdicts=[explained(verdict) for verdict in outcome.verdicts])


def figures(block: str, config: Config, case: Any, folder: Path) -> Mapping[str, float]:
    """What a benchmark's case returns. A case that fails its checks has no figures."""
    declared = CASES[id(case)]
    outcome = simulate(block, config, module=declared.module, tests=[declared.name], folder=folder)
    if not outcome.passed:
        raise ToolError("\n".join(outcome.failures))
    return outcome.verdicts[0].figures
