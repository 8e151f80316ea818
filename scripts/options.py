"""The options that several verbs share."""

import argparse
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from tabulate import tabulate

from ..hw.config import PRESETS, Config
from ..sim.catalogue import select
from ..sim.d1.machine.mesh import LONGEST_SIDE
from ..sim.programs.compiler import Options
from ..sim.runtime.arguments import MOST_CYCLES
from ..sim.settings import resolve
from ..sim.tools.errors import UsageError
from ..sim.tools.sizes import whole_number
from ..tb.figures import store

MOST_COUNT = 1000
MOST_WAVE_CYCLES = 100_000
_COMPILER_FLAG = re.compile(r"-([fmW].+|g.*|std=.+|w|pedantic(-errors)?)", re.DOTALL)


def add_blocks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help="default: every block")


def add_parts(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help="default: every block below node level")


def parts(arguments: argparse.Namespace) -> list[str]:
    """The blocks that were named, or if none was, every block below node level."""
    return [block.name for block in select(arguments.blocks) if block.is_part or arguments.blocks]


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one object, by block")


def show(reports: Mapping[str, Mapping[str, object]], arguments: argparse.Namespace) -> None:
    """Prints each block's figures."""
    rows = [{"block": name, **report} for name, report in reports.items()]
    # A seed is there to be copied into a command, so it has no commas.
    formats = ["" if name == "seed" else "," for row in rows[:1] for name in row]
    print(json.dumps(reports, indent=2) if arguments.json else tabulate(rows, "keys", intfmt=formats))


def add_record(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--record", type=_figures, metavar="FILE.json", help="also keep the figures in this file"
    )


def _figures(text: str) -> Path:
    """Read at once, so that a wrong file is refused before the measuring and not after it."""
    try:
        store.read(Path(text))
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return Path(text)


def record(arguments: argparse.Namespace, section: str, name: str, figures: Mapping[str, object]) -> None:
    if arguments.record:
        store.record(arguments.record, section, name, figures)


def add_count(parser: argparse.ArgumentParser, default: int, things: str) -> None:
    parser.add_argument(
        "--count", type=_count, default=default, metavar="N", help=f"{things} a block; default: {default}"
    )


def _count(text: str) -> int:
    if not (re.fullmatch(r"[0-9]{1,4}", text) and 1 <= int(text) <= MOST_COUNT):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {MOST_COUNT}, not {text!r}")
    return int(text)


def add_parameters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", metavar="P", help=", ".join(PRESETS))
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="parameters, a table for each block")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="[BLOCK.]KEY=VALUE",
        help="see `dojix list BLOCK`",
    )


def spread_settings(words: Sequence[str]) -> list[str]:
    """Reads `--set a=1 b=2` as two settings, while a block or a file may still follow `--set a=1`."""
    spread: list[str] = []
    for word in words:
        another = spread[-2:-1] == ["--set"] and re.match(r"[\w.]+=", word)
        spread += ["--set", word] if another else [word]
    return spread


def add_output(parser: argparse.ArgumentParser, default: Path) -> None:
    parser.add_argument(
        "-o", "--output", type=_folder, default=default, metavar="DIR", help=f"default: {default}"
    )


def add_seed(parser: argparse.ArgumentParser, default: int | None, meaning: str = "%(default)s") -> None:
    parser.add_argument("--seed", type=seed, default=default, metavar="N", help=f"default: {meaning}")


def size(text: str) -> int:
    try:
        return whole_number(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be whole bytes, such as 4096 or 64k, not {text!r}") from None


def mesh(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d{1,9})[xX×](\d{1,9})", text)
    if not (sides and all(1 <= int(side) <= LONGEST_SIDE for side in sides.groups())):
        raise argparse.ArgumentTypeError(f"must be WxH, each 1 to {LONGEST_SIDE}, not {text!r}")
    return int(sides[1]), int(sides[2])


def _folder(text: str) -> Path:
    folder = Path(text)
    blocker = next((path for path in (folder, *folder.parents) if path.exists() and not path.is_dir()), None)
    if blocker:
        raise argparse.ArgumentTypeError(f"{blocker} is not a folder")
    return folder


def seed(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 20 and int(text) < 1 << 64):
        raise argparse.ArgumentTypeError(f"must be a whole number from 0 to 2^64 - 1, not {text!r}")
    return int(text)


def add_compiler_flags(parser: argparse.ArgumentParser) -> None:
    """They go into one list, `flags`, which keeps them in order."""
    flags = partial(parser.add_argument, dest="flags", action="extend", default=[])
    flags("-D", type=_define, metavar="NAME[=VALUE]", help="define a macro")
    flags("-U", type=lambda name: [f"-U{name}"], metavar="NAME", help="undefine a macro")
    flags("--cflags", type=_flags, help="other compiler flags; -f, -m, -W, -g and -std= need no --cflags")


def gather_compiler_flags(words: Sequence[str]) -> list[str]:
    """Rewrites each compiler flag as `--cflags=FLAG`, or argparse would take it for its own."""
    gathered: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            return [*gathered, word, *rest]
        if word == "--cflags" and (value := next(rest, None)) is not None:
            word = f"--cflags={value}"
        elif word == "-mllvm":
            word = f"--cflags={shlex.join([word, next(rest, '')])}"
        elif _COMPILER_FLAG.fullmatch(word):
            word = f"--cflags={shlex.quote(word)}"
        gathered.append(word)
    return gathered


def _flags(text: str) -> list[str]:
    try:
        flags = shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{str(error).lower()} in {text!r}") from None
    linkers = [flag for flag in flags if flag.startswith(("-Wl,", "-Xlinker", "-L", "-T"))]
    if linkers:
        raise argparse.ArgumentTypeError(
            f"{linkers[0]} is for the linker, and these go to the compiler alone"
        )
    return flags


def _define(text: str) -> list[str]:
    try:
        Options(defines=[text])
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return [f"-D{text}"]


def place(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9}), ?(\d{1,9})", text)
    if not found:
        raise argparse.ArgumentTypeError(f"must be X,Y, not {text!r}")
    return int(found[1]), int(found[2])


def window(text: str) -> range:
    start, _, stop = text.partition(":")
    if not (start.isdecimal() and stop.isdecimal() and int(start) < int(stop) <= MOST_CYCLES):
        raise argparse.ArgumentTypeError(f"must be START:STOP, with START below STOP, not {text!r}")
    if int(stop) - int(start) > MOST_WAVE_CYCLES:
        raise argparse.ArgumentTypeError(f"may span {MOST_WAVE_CYCLES} cycles at most")
    return range(int(start), int(stop))


def has_parameters(arguments: argparse.Namespace) -> bool:
    return bool(arguments.preset is not None or arguments.config or arguments.set)


def configs(arguments: argparse.Namespace, names: Sequence[str]) -> dict[str, Config]:
    """The configuration of each named block, or of every block."""
    return resolve(select(names), arguments.preset, arguments.config, arguments.set)


def one_block(names: Sequence[str]) -> str:
    blocks = select(names)
    if len(names) != 1:
        raise UsageError(f"name one block: {', '.join(block.name for block in blocks)}")
    return blocks[0].name
