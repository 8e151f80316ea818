"""The generated tables of the docs, as Markdown."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...hw.common.register_map import RegisterMap
from ...hw.config import DieConfig, MatmulConfig, NodeConfig, TensixCoreConfig
from ...hw.d1.bridge import registers as bridge
from ...hw.numeric.matmul_axi import registers as matmul_axi
from ...sim.catalogue import BLOCKS
from ..harness import runner
from ..signoff.formal import PROOFS
from .claims import HEADLINES, SUMMARIES
from .store import NEARLY_ONE, Figures


def spell(value: float | str | None) -> str:
    """A count in full, and a ratio to three significant digits. What was not measured is blank."""
    if value is None or isinstance(value, str):
        return value or ""
    if abs(value) >= 1000 or value == int(value):
        return f"{value:,.0f}"
    if NEARLY_ONE < value < 1:
        return f"{value:g}"
    return f"{value:.1f}" if abs(value) >= 100 else f"{value:#.3g}"


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _table(columns: Sequence[str], rows: Iterable[Sequence[float | str | None]]) -> str:
    """A column whose title ends in a colon is aligned to the right."""
    titles = [title.removesuffix(":") for title in columns]
    rules = ["--:" if title.endswith(":") else "---" for title in columns]
    return "\n".join(f"| {' | '.join(map(spell, row))} |" for row in (titles, rules, *rows))


def benchmarks(figures: Figures) -> dict[str, Any]:
    """Every benchmark's figures, by their names."""
    return {name: value for benchmark in figures["bench"].values() for name, value in benchmark.items()}


def _matching(figures: Figures, pattern: str) -> list[str]:
    """What the pattern's group matches, in each name of a benchmark's figure that has the pattern."""
    return [found[1] for name in benchmarks(figures) if (found := re.fullmatch(pattern, name))]


def _by_block(section: Mapping[str, dict[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    """In the catalogue's order. A key is a block's name, and then any parameters that were set."""
    return sorted(section.items(), key=lambda item: list(BLOCKS).index(item[0].split()[0]))


def headlines(figures: Figures) -> str:
    measured = benchmarks(figures)
    rows = [(each.subject, each.result.format_map(measured), each.leaves_out) for each in HEADLINES]
    return _table(("What", "Measured on the RTL", "Conditions"), rows)


def blocks(figures: Figures) -> str:
    def row(name: str) -> Sequence[float | str | None]:
        summary = SUMMARIES[name]
        cells, coverage, mutation = (
            figures[each].get(name, {}) for each in ("cells", "coverage", "mutation")
        )
        return (
            f"[`{name}`]({name}.md)",
            summary.chip,
            summary.description,
            summary.speed.format_map(benchmarks(figures)),
            round(cells["area_um2"]) if cells else "",
            int(cells["fmax_mhz"]) if cells else "",
            sum(len(runner.cases(runner.testbench(name), config)) for config in runner.regression(name)),
            _percent(coverage.get("toggle_coverage")),
            _percent(mutation.get("mutation_score")),
            " ".join(f"`{proof}`" for proof, each in PROOFS.items() if name in each.blocks),
        )

    columns = ("Block", "Chip", "What it is", "Speed", "Cells, µm²:", "Fmax, MHz:", "Tests:")
    return _table((*columns, "Bits toggled:", "Mutants caught:", "Proofs"), map(row, BLOCKS))


def gates(figures: Figures) -> str:
    names = ("and_nodes", "levels", "flip_flops", "memory_bits")
    rows = [(f"`{key}`", *(each[name] for name in names)) for key, each in _by_block(figures["gates"])]
    return _table(("Block", "AND nodes:", "Logic depth:", "Flip-flops:", "Memory bits:"), rows)


def cells(figures: Figures) -> str:
    def row(key: str, each: dict[str, Any]) -> Sequence[float | str]:
        worst_path = " → ".join(f"`{end}`" for end in each["worst_path"].split(" → "))
        return f"`{key}`", round(each["area_um2"]), each["memory_bits"], int(each["fmax_mhz"]), worst_path

    rows = [row(*item) for item in _by_block(figures["cells"])]
    return _table(("Block", "Cells, µm²:", "RAM bits:", "Fmax, MHz:", "Worst path"), rows)


def peak_rates(figures: Figures) -> str:
    """A multiply-add is two operations. A block that was not timed has no row."""
    node = NodeConfig().vector.matmul.macs_per_cycle
    die = DieConfig()
    nodes = die.die_columns * die.die_rows - die.spares
    multipliers = TensixCoreConfig().math.multipliers
    engines = {
        "`matmul`": ("matmul", MatmulConfig().macs_per_cycle),
        "A D1 node": ("d1_node", node),
        f"A D1 die of {nodes} nodes, at a node's clock": ("d1_node", node * nodes),
        "A Tensix core at HiFi4": ("tensix_core", multipliers // 4),
        "A Tensix core at LoFi": ("tensix_core", multipliers),
    }
    rows = []
    for title, (block, macs) in engines.items():
        if block in figures["cells"]:
            megahertz = int(figures["cells"][block]["fmax_mhz"])
            rows.append((title, macs, megahertz, 2 * macs * megahertz / 1e6))
    return _table(("What", "BF16 multiply-adds a cycle:", "Measured clock, MHz:", "Peak TFLOPS:"), rows)


def fpga(figures: Figures) -> str:
    names = ("luts", "flip_flops", "block_rams", "multipliers", "fmax_mhz")
    rows = [(f"`{key}`", *(each[name] for name in names)) for key, each in _by_block(figures["ecp5"])]
    return _table(("Block", "LUTs:", "Flip-flops:", "Block RAMs:", "Multipliers:", "Fmax, MHz:"), rows)


def coverage(figures: Figures) -> str:
    def row(name: str, each: dict[str, Any]) -> Sequence[float | str]:
        lines = each["lines"], _percent(each["line_coverage"])
        bits = each["bits"], _percent(each["toggle_coverage"])
        points = f"{each['cover_points_hit']} of {each['cover_points']}" if each["cover_points"] else ""
        return f"`{name}`", *lines, *bits, points

    rows = [row(*item) for item in _by_block(figures["coverage"])]
    return _table(("Block", "Lines:", "Run:", "Bits:", "Toggled:", "Cover points met:"), rows)


def mutation(figures: Figures) -> str:
    def row(name: str, each: dict[str, Any]) -> Sequence[float | str]:
        interval = f"{each['low']:.1%} to {each['high']:.1%}"
        counts = each["caught"], each["n"]
        return (
            f"`{name}`",
            *counts,
            _percent(each["mutation_score"]),
            interval,
            each["equivalent"],
            str(each["seed"]),
        )

    rows = [row(*item) for item in _by_block(figures["mutation"])]
    return _table(("Block", "Caught:", "n:", "Score:", "95% interval:", "Equivalent:", "Seed:"), rows)


def vector_functions(figures: Figures) -> str:
    measured = benchmarks(figures)
    by_cycles: dict[float, list[str]] = {}
    for name in _matching(figures, r"tensix_(\w+)_cycles_per_tile"):
        by_cycles.setdefault(round(measured[f"tensix_{name}_cycles_per_tile"]), []).append(f"`{name}`")
    rows = [(", ".join(names), cycles) for cycles, names in sorted(by_cycles.items())]
    return _table(("Function", "Cycles a tile:"), rows)


def scalar(figures: Figures) -> str:
    measured = benchmarks(figures)
    columns = ("ipc_4_threads", "bound_4_threads", "ipc_1_thread", "bound_1_thread")
    programs = _matching(figures, r"scalar_(\w+)_ipc_1_thread")
    prefixes = {f"`{name}.c`": f"scalar_{name}_" for name in programs} | {"Geometric mean": "scalar_"}
    rows = [
        (title, *(f"{measured[prefix + column]:.2f}" for column in columns))
        for title, prefix in prefixes.items()
    ]
    return _table(("Program", "IPC, four threads:", "Bound:", "IPC, one thread:", "Bound:"), rows)


def training(figures: Figures) -> str:
    measured = benchmarks(figures)
    columns = ("accuracy", "sram_bytes", "cycles_per_step")
    rows = [
        (f"`{name}`", *(measured.get(f"digits_{name}_{column}") for column in columns))
        for name in _matching(figures, r"digits_(\w+)_accuracy")
    ]
    return _table(("Recipe", "Accuracy:", "SRAM a node, bytes:", "Cycles a step:"), rows)


def projection(figures: Figures) -> str:
    def row(name: str, each: dict[str, Any]) -> Sequence[float | str]:
        memory = spell(each["memory_used"]) + (": it does not fit" if each["memory_used"] > 1 else "")
        counts = each["nodes"], each["copies"]
        milliseconds = 1000 * each["gemm_seconds"], 1000 * each["all_reduce_seconds"]
        return name, *counts, *milliseconds, each["efficiency"], memory

    rows = [row(*item) for item in sorted(figures["project"].items(), key=lambda item: item[1]["nodes"])]
    columns = ("System", "Nodes:", "Copies of the model:", "GEMM, ms:", "All-reduce, ms:", "Efficiency:")
    return _table((*columns, "Memory needed, over what there is:"), rows)


def _register_map(table: RegisterMap) -> str:
    """A row for each register, and below it one for each of its fields."""
    rows: list[Sequence[str]] = []
    for register in table:
        rows.append(
            (f"{register.offset:#05x}", f"`{register.name}`", register.access.value, "", register.meaning)
        )
        for field in register.fields:
            bits = f"{field.low}–{field.low + field.width - 1}" if field.width > 1 else f"{field.low}"
            rows.append(("", "", "", f"{bits}: `{field.name}`", field.meaning))
    return _table(("Offset", "Register", "Access", "Bits", "Meaning"), rows)


def bridge_registers(figures: Figures) -> str:
    return _register_map(bridge.REGISTERS)


def matmul_axi_registers(figures: Figures) -> str:
    return _register_map(matmul_axi.REGISTERS)


TABLES: Mapping[str, Callable[[Figures], str]] = {
    table.__name__: table
    for table in (
        *(headlines, blocks, cells, peak_rates, gates, fpga, coverage, mutation),
        *(vector_functions, scalar, training, projection),
        *(bridge_registers, matmul_axi_registers),
    )
}
