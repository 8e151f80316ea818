"""Fault injection for mutation testing, with Yosys's `mutate`.

All the mutants go into one netlist and a plusarg selects one (mutant schemata), so one build serves all.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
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
_OPERATOR = re.compile(r" (?:[-+*&|^?]|[<>=!]{1,3})(?=\s)|~")
_PREPARE = (
    *("proc -norom", "opt -keepdc -nodffe -nosdff"),
    *("wreduce -keepdc", "memory_collect", "opt_clean", "rename -enumerate -pattern _cell_% t:$*"),
)
_EQUIVALENCE_SECONDS = 20
_SWITCH = "switch_of_mutant_"
_DEEPEST_QUEUE = 16
"""A memory of up to this many rows is cut into bits, to find its dead columns. A deeper one is too slow."""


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
    return _run_script(design.standalone_files(module), commands, product)


def _run_script(sources: Mapping[str, str], commands: Sequence[str], product: str) -> str:
    files = {**sources, "script.ys": "\n".join(commands)}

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

    A module is weighted by its number of operators and assignments, and Yosys spreads its share over its
    wires and lines. SRAM macros are left out. The pins of a submodule that is not `among` them are included,
    as that wiring is in no other sample.
    """
    names = {module.name for module in among}
    modules = [module for name, module in design.modules.items() if name in names and not module.memories]
    weights = {module.name: len(_OPERATOR.findall(module.logic)) + 1 for module in modules}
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


def _rewritten(design: Design, module: Module, script: Sequence[str]) -> str:
    """The module's Verilog after `script`, under its own name."""
    text = _yosys(design, module, [*script, "write_verilog -noattr mutated.v"], "mutated.v")
    for name in (module.name, *module.children.values()):
        text = text.replace(design.digests[name], name)
    return text


def _mutated(design: Design, module: Module, mutants: Sequence[Mutant]) -> Module:
    """The module with all of `mutants` in it, each enabled by its number in the plusarg."""
    script = [f"{mutant.command} -ctrl {PLUSARG} {_SELECT_BITS} {mutant.number}" for mutant in mutants]
    width = f"[{_SELECT_BITS - 1}:0]"
    chosen = f'initial if (!$value$plusargs("{PLUSARG}=%d", {PLUSARG})) {PLUSARG} = 0;'
    text = _rewritten(design, module, [*script, f"delete -port w:{PLUSARG}"])
    text = text.replace(f"wire {width} {PLUSARG};", f"reg {width} {PLUSARG};\n  {chosen}")
    # A mutant's bit is cut out of a vector, which can look like a loop.
    return replace(module, text=f"/* verilator lint_off UNOPTFLAT */\n{text}")


def inject(design: Design, mutants: Sequence[Mutant]) -> Design:
    """Returns the design with `mutants` built in. Those of modules that it lacks are ignored."""
    modules: dict[str, Module] = {}
    for name, module in design.modules.items():
        own = [mutant for mutant in mutants if mutant.digest == design.digests[name]]
        modules[name] = _mutated(design, module, own) if own else module
    return Design(modules)


def is_equivalent(design: Design, mutant: Mutant) -> bool:
    """Whether SAT proves the mutant harmless, by combinational equivalence checking on a miter.

    Registers, memories and submodules are cut points: none of their inputs, and no output, may differ. A
    timeout counts as not equivalent.
    """
    module = next(module for name, module in design.modules.items() if design.digests[name] == mutant.digest)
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


def _with_switches(design: Design, module: Module, mutants: Sequence[Mutant]) -> str:
    """The module's text, with an undriven wire to turn each of `mutants` on."""
    if not mutants:
        return module.logic
    script = [f"{mutant.command} -ctrl {_SWITCH}{mutant.number} 1 1" for mutant in mutants]
    return _rewritten(design, module, [*script, f"delete -port w:{_SWITCH}*"])


def unobservable(design: Design, among: Sequence[Module], mutants: Sequence[Mutant]) -> set[Mutant]:
    """Those of `mutants` that are outside the cone of influence of every output and every other module.

    Such as one on a field of a queue's entry that nothing reads, which `is_equivalent` takes for a change.
    The modules `among` are flattened into the first, with an input to turn each mutant on, and cut into
    single bits. Removing the dead logic then leaves those mutants' inputs unread.
    """
    inside = {module.name: module for module in among if not module.memories}
    outside = {child for module in inside.values() for child in module.children.values()} - inside.keys()
    files = {"boxes.v": "".join(design.modules[name].black_box for name in sorted(outside))}
    files["module.v"] = "".join(
        _with_switches(design, module, [each for each in mutants if each.digest == design.digests[name]])
        for name, module in inside.items()
    )
    script = [*READ_ALONE, f"hierarchy -top {among[0].name}", "proc -norom", "flatten -noscopeinfo"]
    script += [f"expose -input w:*{_SWITCH}*", "opt_expr -keepdc", "opt_clean", "memory_collect"]
    script += [f"memory_map r:SIZE<={_DEEPEST_QUEUE}", "pmuxtree", "simplemap", "opt_clean -purge"]
    script.append(f"tee -o read select -list t:* %ci1 i:*{_SWITCH}* %i")
    read = set(map(int, re.findall(rf"{_SWITCH}(\d+)", _run_script(files, script, "read"))))
    return {mutant for mutant in mutants if mutant.number not in read}
