"""Turns the text that Yosys writes for one module into something that a person can read."""

import re
from collections import Counter
from collections.abc import Sequence

from .keywords import KEYWORDS
from .ports import Port

_IDENTIFIER = re.compile(r"\\\S+ |(?<![\w'$])[A-Za-z_][\w$]*")
_ALIAS = re.compile(rf"  (?:wire(?: signed)?(?: \[\d+:\d+\])?|assign) ({_IDENTIFIER.pattern})(?:;| = )")
# Yosys writes no statement at all for a case whose one assignment it has pruned.
_BARE_LABEL = re.compile(r":(?=\n *(?:endcase|.*:)$)", re.MULTILINE)
# A signal of no bits, such as the address in a queue of one, is declared and never used.
_NO_BITS = re.compile(r"^  wire \[-1:0\] .*;\n", re.MULTILINE)

# Yosys writes a register as two blocks: a `_PROCESS` that computes its next value, and a `_LOAD` that takes
# it.
_LOAD = re.compile(r"^  always @\(posedge clk\)\n    (\w+) <= (_\d+_);\n", re.MULTILINE)
_PROCESS = re.compile(
    r"^  always @\* begin\n    if \(_wake_\) begin end\n(.*?)^  end\n", re.MULTILINE | re.DOTALL
)
_TARGET = re.compile(r"^( +)(\S+?|\{.*\})((?:\[[\d:]+\])?) = ", re.MULTILINE)


def _drop_aliases(lines: list[str]) -> list[str]:
    """Removes the unread wires that Amaranth declares for every array element and interface member."""
    uses = Counter(name for line in lines for name in _IDENTIFIER.findall(line))

    def is_unread_alias(line: str) -> bool:
        match = _ALIAS.match(line)
        if not match:
            return False
        name = match[1]
        # Its two uses are its declaration and its assignment.
        return bool(uses[name] == 2 and assigned[name] and re.search(r"__|\]", name))

    assigned = Counter(m[1] for line in lines if line.startswith("  assign") and (m := _ALIAS.match(line)))
    return [line for line in lines if not is_unread_alias(line)]


def _plain_names(text: str) -> str:
    """Replaces names such as `\\queue__o.valid$3 ` by distinct identifiers that need no escape."""
    names = dict.fromkeys(_IDENTIFIER.findall(text))
    taken = set(names)
    renamed = {}
    for name in names:
        if name.startswith("\\$auto"):
            base = "_wake_"  # Yosys's constant that starts each `always @*` block at time zero.
        elif name.startswith("\\") or "__" in name or name == "wait":  # Yosys escapes every other keyword.
            base = re.sub(r"[\W_]+", "_", name).strip("_")
        else:
            continue
        plain = base if not base[0].isdigit() else f"_{base}"
        if plain in KEYWORDS:
            plain += "_"
        while plain in taken:
            plain += "_r"
        taken.add(plain)
        renamed[name] = plain
    return _IDENTIFIER.sub(lambda match: renamed.get(match[0], match[0]), text)


def _fold_loads(text: str) -> str:
    """Makes one clocked block of a register's load and the `always @*` block that works out its value."""
    registers = {value: register for register, value in _LOAD.findall(text)}
    uses = Counter(_IDENTIFIER.findall(text))
    folded = set()

    def fold(process: re.Match[str]) -> str:
        targets = [name for _, name, _ in _TARGET.findall(process[1])] or [""]
        value, *others = targets
        # Its declaration and the load must be the only other places that name the value.
        if value not in registers or set(others) - {value} or uses[value] != len(targets) + 2:
            return process[0]
        folded.add(value)
        # A clocked block holds its value by default, so the assignment that says so can go.
        body = process[1].removeprefix(f"    {value} = {registers[value]};\n") or process[1]
        body = _TARGET.sub(rf"\1{registers[value]}\3 <= ", body)
        return f"  always @(posedge clk) begin\n{body}  end\n"

    text = _PROCESS.sub(fold, text)
    text = _LOAD.sub(lambda load: "" if load[2] in folded else load[0], text)
    unused = folded if "if (_wake_)" in text else {*folded, "_wake_"}
    return re.sub(
        r"(?m)^  reg (?:\[\d+:0\] )?(\w+)(?: = 0)?;\n", lambda m: "" if m[1] in unused else m[0], text
    )


def _with_port_list(name: str, body: list[str], ports: Sequence[Port]) -> list[str]:
    """Moves the scattered port declarations into an ANSI header, in order and a group to a paragraph."""
    declaration = re.compile(r"  (input|output|wire|reg)((?: signed)?(?: \[\d+:\d+\])?) (\w+)( = .*)?;")
    names = {port.name for port in ports}
    storage: dict[str, re.Match[str]] = {}
    rest = []
    for line in body:
        match = declaration.fullmatch(line)
        if match and match[3] in names:
            storage[match[3]] = match  # The `wire` or `reg` line follows the direction, and so stays.
        else:
            rest.append(line)
    if keywords := names - storage.keys():
        raise ValueError(f"{name} has a port that Verilog cannot name: {', '.join(sorted(keywords))}")
    header = [f"module {name} ("]
    column = max(len(match[2] or "") for match in storage.values())
    for index, port in enumerate(ports):
        if index and port.group != ports[index - 1].group:
            header.append("")
        kind, bits, _, initial = storage[port.name].groups("")
        comma = "," if index < len(ports) - 1 else ""
        labels = ", ".join(f"{value} {label}" for value, label in port.labels.items())
        header.append(
            f"  {'output' if port.output else 'input '} {kind:4}{bits:{column}} {port.name}{initial}{comma}"
            + (f"  // {labels}" if labels else "")
        )
    return [*header, ");", *rest]


def tidy(name: str, body: str, ports: Sequence[Port]) -> str:
    """A whole module, given what Yosys wrote after its port list."""
    body = _NO_BITS.sub("", _BARE_LABEL.sub(r"\g<0> ;", body))
    lines = _fold_loads(_plain_names("\n".join(_drop_aliases(body.splitlines())))).splitlines()
    return "\n".join(_with_port_list(name, lines, ports)) + "\n"
