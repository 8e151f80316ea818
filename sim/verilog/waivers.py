"""Verilator's lint waivers for the generated modules, in a form that every version from 5.006 reads."""

import re
from collections.abc import Set

HEADER = "`verilator_config\n// Lint waivers for the generated modules alone."
# A rule that Verilator does not know is an error. So WIDTH stands for its parts, which came in 5.008, and
# PROCASSINIT, which is later still, is matched by its message.
_WAIVERS = {
    "-rule WIDTH {files}": (
        "A variable part-select is a shift whose high bits are dropped, and a signed operand is extended."
    ),
    "-rule UNUSEDSIGNAL {files}": "A struct stays whole, and a named wire stays for the waveform, if unread.",
    '{files} -match "Procedural assignment to declaration with initial value*"': (
        "Registers have a power-up value for FPGAs. No result relies on it."
    ),
    "-rule CASEINCOMPLETE {files}": (
        "Each block assigns its default above the case. LATCH stays on to prove it."
    ),
}
_SCOPE = re.compile(r'^lint_off .* -file "\*(\w+)_\*\.v"$', re.MULTILINE)


def prefixes_in(text: str) -> set[str]:
    """The prefixes that an earlier file of waivers covers."""
    return set(_SCOPE.findall(text))


def waivers(prefixes: Set[str]) -> str:
    """The waivers, scoped to the files of modules with these prefixes."""
    lines = [HEADER]
    for options, reason in _WAIVERS.items():
        lines += ["", f"// {reason}"]
        lines += ["lint_off " + options.format(files=f'-file "*{each}_*.v"') for each in sorted(prefixes)]
    return "\n".join(lines) + "\n"
