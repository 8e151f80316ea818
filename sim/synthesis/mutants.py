"""Fault injection for mutation testing, with Yosys's `mutate`.

All the mutants go into one netlist and a plusarg selects one (mutant schemata), so one build serves all.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from textwrap import shorten

from ..tools.cache import cached
from ..tools.toolchain import YOSYS, version
from ..verilog.emit import READ_ALONE, Design, Module

PLUSARG = "mutant"
"""A simulation's `+mutant=N` turns mutant N on. With none, the design is sound."""
_SELECT_BITS = 16
_OVERSAMPLING = 4
"""How many are listed for each one wanted, since those on a clock are left out."""
_ON_A_CLOCK = re.compile(r"CLK |-port clk ")
_ON_A_READ_CONTROL = re.compile(r"-port RD_(EN|[AS]RST) ")
"""A memory's asynchronous read port has these pins only as constants, and Yosys aborts if they change."""
_PREPARE = (
    *("proc -norom", "opt -keepdc -nodffe -nosdff"),
    *("wreduce -keepdc", "memory_collect", "opt_clean", "rename -enumerate -pattern _cell_% t:$*"),
)
_EQUIVALENCE_SECONDS = 20


@dataclass(frozen=True)
class Mutant:
    """One bit of one cell's pin is inverted, stuck, or flipped by another, in every instance of a module."""

    number: int
    digest: str
    """Its module's."""
    command: str
    place: str


def _yosys(design: Design, module: Module, script: Sequence[str], product: str) -> str:
    """Runs on the module alone, and gives the file that the script writes."""
    # Only a testbench reads a probe, so Yosys would remove it.
    keep_probes = [f"setattr -set keep 1 w:{probe.name}" for probe in module.probes]
    commands = [*READ_ALONE, *keep_probes, *_PREPARE, *script]
    files = {**design.standalone_files(module), "script.ys": "\n".join(commands)}

    def make(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        YOSYS.run("yosys", "-q", "-q", "script.ys", cwd=folder)

    return cached("mutants", (version(YOSYS), files), product, make).read_text(encoding="utf-8")


def _candidates(design: Design, module: Module, outside: Sequence[str], count: int, seed: int) -> list[str]:
    """Up to `count` of Yosys's commands, shuffled: for the module's gates, and its instances of `outside`."""
    cells = " ".join(["t:$*", *(f"t:{design.digests[name]}" for name in outside)])
    listing = f"mutate -list {count} -seed {seed % 2**31} -o list {cells}"
    commands = _yosys(design, module, [listing], "list").splitlines()
    commands = [command for command in commands if not _ON_A_CLOCK.search(command)]
    Random(seed).shuffle(commands)
    return [command for command in commands if not _ON_A_READ_CONTROL.search(command)]


def sample(design: Design, among: Iterable[Module], count: int, seed: int) -> list[Mutant]:
    """Draws `count` mutants at random from the modules `among`, or all that there are if that is fewer.

    A module is weighted by its number of assignments, and Yosys spreads its share over its wires and lines.
    SRAM macros are left out. The pins of a submodule that is not `among` them are included, as that wiring
    is in no other sample.
    """
    names = {module.name for module in among}
    modules = [module for name, module in design.modules.items() if name in names and not module.memories]
    weights = {module.name: len(re.findall(r"\S <?= ", module.logic)) + 1 for module in modules}
    random = Random(seed)
    shares: Counter[str] = Counter()
    drawn: dict[str, list[str]] = {}
    # A module that has too few gates for its share drops out, and the others make up the number.
    while weights and (missing := count - sum(map(len, drawn.values()))):
        added = Counter(random.choices(list(weights), list(weights.values()), k=missing))
        shares += added
        for name in added:
            module, share = design.modules[name], shares[name]
            outside = [child for child in dict.fromkeys(module.children.values()) if child not in names]
            drawn[name] = _candidates(design, module, outside, _OVERSAMPLING * share, seed)[:share]
            if len(drawn[name]) < share:
                del weights[name]
    chosen = [(module, command) for module in modules for command in drawn.get(module.name, [])]
    return [
        Mutant(number, design.digests[module.name], command, _describe(module, command))
        for number, (module, command) in enumerate(chosen, start=1)
    ]


def _describe(module: Module, command: str) -> str:
    """The file, line and signal that a `mutate` command changes, for a report."""
    options = dict(re.findall(r"-(\w+) (\S+)", command))
    wire = f", {options['wire']}[{options.get('wirebit', 0)}]" if "wire" in options else ""
    fault = f"{options['mode']} on {options['port']}[{options['portbit']}]{wire}"
    line = max(map(int, re.findall(r"module\.v:(\d+)", command)), default=0)
    if not line:
        return f"{module.name}.v: {fault}"
    statement = shorten(module.logic.splitlines()[line - 1], 120, placeholder=" …")
    return f"{module.name}.v:{line + module.header_lines}: {fault}, in `{statement}`"


def _mutated(design: Design, module: Module, mutants: Sequence[Mutant]) -> Module:
    """The module with all of `mutants` in it, each enabled by its number in the plusarg."""
    script = [f"{mutant.command} -ctrl {PLUSARG} {_SELECT_BITS} {mutant.number}" for mutant in mutants]
    script += [f"delete -port w:{PLUSARG}", "write_verilog -noattr mutated.v"]
    width = f"[{_SELECT_BITS - 1}:0]"
    chosen = f'initial if (!$value$plusargs("{PLUSARG}=%d", {PLUSARG})) {PLUSARG} = 0;'
    text = _yosys(design, module, script, "mutated.v")
    text = text.replace(f"wire {width} {PLUSARG};", f"reg {width} {PLUSARG};\n  {chosen}")
    for name in (module.name, *module.children.values()):
        text = text.replace(design.digests[name], name)
    # A mutant's bit is cut out of a vector, which can look like a loop.
    return replace(module, text=f"/* verilator lint_off UNOPTFLAT */\n{text}")


def inject(design: Design, mutants: Sequence[Mutant]) -> Design:
    """Returns the design with `mutants` built in. Those of modules that it lacks are ignored."""
    modules: dict[str, Module] = {}
    for name, module in design.modules.items():
        own = [mutant for mutant in mutants if mutant.digest == design.digests[name]]
        modules[name] = _mutated(design, module, own) if own else module
    return Design(modules)


def _module_of(design: Design, mutant: Mutant) -> Module:
    return next(module for name, module in design.modules.items() if design.digests[name] == mutant.digest)


def is_equivalent(design: Design, mutant: Mutant) -> bool:
    """Whether SAT proves the mutant harmless, by combinational equivalence checking on a miter.

    Registers, memories and submodules are cut points: none of their inputs, and no output, may differ. A
    timeout counts as not equivalent.
    """
    module = _module_of(design, mutant)
    script = (
        *(
            f"copy {mutant.digest} sound",
            mutant.command,
            f"expose -evert sound {mutant.digest} %u t:$dff t:$mem_v2 %u t:* t:$* %d %u %i",
        ),
        *(
            f"miter -equiv -flatten sound {mutant.digest} miter",
            "hierarchy -top miter",
            "opt -share_all -fine",
        ),
        f"tee -o verdict sat -prove trigger 0 -timeout {_EQUIVALENCE_SECONDS} miter",
    )
    return "SUCCESS!" in _yosys(design, module, script, "verdict")


def unobservable(design: Design, mutants: Sequence[Mutant]) -> set[Mutant]:
    """Those of one module's `mutants` that are outside the cone of influence of its outputs and submodules.

    Such as one on a field of a queue's entry that nothing reads, which `is_equivalent` takes for a change.
    Each gets an input to turn it on, and the module is cut into single bits. Removing the dead ones then
    leaves those inputs unread.
    """
    module = _module_of(design, mutants[0])
    script = [f"{mutant.command} -ctrl {PLUSARG}_{mutant.number} 1 1" for mutant in mutants]
    script += ["memory_map", "pmuxtree", "simplemap", "opt_clean"]
    script.append(f"tee -o read select -list t:* %ci1 i:{PLUSARG}_* %i")
    read = set(map(int, re.findall(rf"/{PLUSARG}_(\d+)", _yosys(design, module, script, "read"))))
    return {mutant for mutant in mutants if mutant.number not in read}
