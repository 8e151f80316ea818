"""Writes designs into a user's folder: modules, file lists, FuseSoC cores and lint waivers."""

import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from ..errors import UsageError
from .emit import Design

WAIVERS = {
    "WIDTHEXPAND": "Yosys writes an operand at its shortest and leaves Verilog to extend it.",
    "WIDTHTRUNC": "A part-select is written as a shift whose high bits are dropped.",
    "UNUSEDSIGNAL": "Amaranth keeps every carry, and a named wire for the waveform, whether read or not.",
    "PROCASSINIT": "Registers have a power-up value for FPGAs. No result relies on it.",
    "CASEINCOMPLETE": "Each block assigns its default above the case. LATCH stays on to prove it.",
}
_SCOPE = re.compile(r'^lint_off .* -file "\*(\w+)_\*\.v"$', re.MULTILINE)


def check_prefix(text: str) -> str:
    """The start of every module's name."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*_?", text) or len(text) > 32:
        raise UsageError(
            f"prefix must be a letter, then letters, digits or single underscores, 32 at most, not {text!r}"
        )
    return text.removesuffix("_")


def _waivers(prefixes: set[str]) -> str:
    lines = ["`verilator_config", "// Lint waivers for the generated modules alone."]
    for rule, reason in WAIVERS.items():
        lines += ["", f"// {reason}"]
        lines += [f'lint_off -rule {rule} -file "*{prefix}_*.v"' for prefix in sorted(prefixes)]
    return "\n".join(lines) + "\n"


def _core(design: Design) -> str:
    """For FuseSoC."""
    top = design.top
    lint = {"flow": "lint", "flow_options": {"tool": "verilator", "verilator_options": ["-Wall"]}}
    core = {
        "name": f"dojix:rtl:{top.name}:{version('dojix')}",
        "description": top.summary,
        "filesets": {
            "waivers": {"file_type": "vlt", "files": ["dojix.vlt"]},
            "rtl": {"file_type": "verilogSource-2005", "files": list(design.files)},
        },
        "targets": {
            "default": {"filesets": ["tool_verilator? (waivers)", "rtl"], "toplevel": top.name},
            "lint": {"filesets": ["waivers", "rtl"], "toplevel": top.name, **lint},
        },
    }
    return f"CAPI=2:\n{yaml.safe_dump(core, sort_keys=False)}"


def _earlier(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def export(designs: Mapping[str, Design], folder: Path, prefix: str = "dojix") -> None:
    """Writes each block's design. Nothing in `folder` changes until every new file is complete."""
    files: dict[str, str] = {}
    stale: set[str] = set()
    for block, design in designs.items():
        files |= design.files
        files[f"{block}.f"] = "".join(f"{name}\n" for name in design.files)
        files[f"{block}.core"] = _core(design)
        # Only modules that this block had under this prefix are ours to remove.
        listed = _earlier(folder / f"{block}.f").split()
        stale |= {name for name in listed if re.fullmatch(rf"{design.top.name}_\w+\.v", name)}
    # Modules of another prefix may share the folder, and so the waiver file.
    files["dojix.vlt"] = _waivers({"dojix", prefix, *_SCOPE.findall(_earlier(folder / "dojix.vlt"))})

    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".staging-") as staging:
        for name, text in files.items():
            if (folder / name).is_dir():
                raise UsageError(f"{folder / name} is a folder, where a file has to go")
            Path(staging, name).write_text(text)
        for name in files:
            Path(staging, name).replace(folder / name)
    for name in stale - files.keys():
        (folder / name).unlink(missing_ok=True)
