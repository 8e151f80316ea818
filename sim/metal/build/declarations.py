"""Writes the C++ that carries the hardware's tables, and a build's constants, to a kernel."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cache
from typing import Any

from amaranth.lib import data

from ....hw.config import LINE_BYTES, TensixGridConfig
from ....hw.tensix import isa, noc_ports, tiles
from ....hw.tensix.circular_buffer import ports as circular_buffer_ports
from ....hw.tensix.faults import BUFFER_BITS, Cause
from ....hw.tensix.grid.floorplan import Place, floorplan
from ....hw.tensix.isa import Processor
from ....hw.tensix.math import ports as math_ports
from ....hw.tensix.sfpu import isa as sfpu_isa
from ...tools.errors import UsageError
from . import memory_map
from .notes import Note, Prepared
from .plan import AccessorField, AccessorFlags, ArgumentRole, BufferPlan, ComputeOptions, KernelPlan
from .setups import BUFFER_SHIFT, FORMATS, SETUP, Routine, Startup, Switch
from .tags import Tag, TransferFlag
from .vector_setups import VectorSetup

_ENUMS: dict[str, type[Enum]] = {
    "BufferOp": circular_buffer_ports.Op,
    "NocOp": noc_ports.Op,
    "ArgumentRole": ArgumentRole,
    "VectorSetup": VectorSetup,
    "VectorSetting": sfpu_isa.Setting,
    **{kind.__name__: kind for kind in (Processor, isa.Group, isa.Control, Cause, Note)},
    **{kind.__name__: kind for kind in (Tag, TransferFlag, Prepared)},
    **{kind.__name__: kind for kind in (Routine, Startup, Switch)},
    **{kind.__name__: kind for kind in (tiles.DataFormat, tiles.Broadcast, tiles.Cut, tiles.Keep)},
    **{kind.__name__: kind for kind in (tiles.Height, tiles.Relu)},
    **{kind.__name__: kind for kind in (math_ports.MathOp, math_ports.DrainOp)},
    **{kind.__name__: kind for kind in (math_ports.MatrixOp, math_ports.Pooling)},
}
_LAYOUTS = {
    "BufferShape": isa.BUFFER_SHAPE,
    "NocFunction": isa.NOC_FUNCTION,
    "UnpackOptions": tiles.UNPACK_OPTIONS,
    "PackOptions": tiles.PACK_OPTIONS,
    "Setup": SETUP,
    "AddressModifier": sfpu_isa.ADDRESS_MODIFIER,
    "Formats": FORMATS,
    "DstMode": tiles.DST_MODE,
    "Free": math_ports.FREE,
    "MatrixInstruction": math_ports.MATRIX_INSTRUCTION,
}
_OTHER_FORMATS = {
    **{"Bfp8": 2, "Bfp4": 3, "Lf8": 10, "Bfp2": 11, "Fp8_e4m3": 26},
    **{"RawUInt8": 0xF0, "RawUInt16": 0xF1, "RawUInt32": 0xF2, "Invalid": 0xFF},
}
"""Kernels compare with these, though no buffer has them."""
_KINDS = {
    "is_word_format": tiles.WORD_FORMATS,
    "is_byte_format": tiles.BYTE_FORMATS,
    "is_integer_format": tiles.INTEGER_FORMATS,
    "is_summed_format": tiles.SUMMED_FORMATS,
}
_CONSTANTS = {
    "PACK_WRITE": isa.PACK_WRITE,
    "BUFFER_SHIFT": BUFFER_SHIFT,
    "LINE_BYTES": LINE_BYTES,
    "BUFFERS": 1 << BUFFER_BITS,
    **{name: getattr(tiles, name) for name in ("TILE", "FACE", "FACES", "EXPONENT_BYTES", "STRIDE_BITS")},
    "LEAST_EXPONENT_BYTES": tiles.LEAST_EXPONENT_BYTES,
    "HALF_TILES": math_ports.HALF_TILES,
    **{f"NOC_{name.upper()}_SHIFT": field.offset for name, field in noc_ports.NOC_ADDRESS},
    **{name: value for name, value in vars(memory_map).items() if name.isupper() and name != "CHUNK_BYTES"},
}
_DEFINE = re.compile(r"[A-Za-z_]\w*(\([\w ,.]*\))?", re.ASCII)


def _enum(name: str, kind: type[Enum]) -> str:
    members = {member.name: member.value for member in kind}
    members |= _OTHER_FORMATS if kind is tiles.DataFormat else {}
    return f"enum class {name} : uint8_t {{ {', '.join(f'{k} = {v}' for k, v in members.items())} }};"


def _layout(name: str, layout: data.StructLayout) -> str:
    """A struct for designated initialisers, whose `bits()` packs it."""
    types: list[tuple[str, Any]] = [*_ENUMS.items(), *_LAYOUTS.items()]
    lines = [f"struct {name} {{"]
    terms = []
    for key, field in layout:
        member = "register_" if key == "register" else key
        plain = "bool" if field.shape == 1 else "uint32_t"
        kind = next((spelling for spelling, shape in types if shape is field.shape), plain)
        lines += [f"  {kind} {member}{{}};", f"  static constexpr uint32_t {key}_shift = {field.offset};"]
        bits = f"{member}.bits()" if kind in _LAYOUTS else f"uint32_t({member})"
        terms.append(f"{bits} << {field.offset}")
    packer = f"  [[gnu::always_inline]] constexpr uint32_t bits() const {{ return {' | '.join(terms)}; }}"
    return "\n".join([*lines, packer, "};"])


def _by_format(name: str, kind: str, values: Mapping[tiles.DataFormat, int]) -> str:
    cases = "".join(f"    case DataFormat::{key.name}: return {value};\n" for key, value in values.items())
    body = f"  switch (format) {{\n{cases}    default: return 0;\n  }}"
    return f"constexpr {kind} {name}(DataFormat format) {{\n{body}\n}}"


def _header(lines: Iterable[str]) -> str:
    return "\n".join(["#pragma once", "#include <stdint.h>", "namespace dojix {", *lines, "}", ""])


@cache
def declarations() -> str:
    """<dojix/declarations.h>, which is the same for every kernel."""
    return _header(
        [
            *(f"constexpr uint32_t {name} = {value};" for name, value in _CONSTANTS.items()),
            *(_enum(name, kind) for name, kind in _ENUMS.items()),
            *(_layout(name, layout) for name, layout in _LAYOUTS.items()),
            _by_format("tile_bytes", "uint32_t", tiles.TILE_BYTES),
            _by_format("block_bits", "uint32_t", tiles.BLOCK_FORMATS),
            _by_format("element_bits", "uint32_t", tiles.ELEMENT_BITS),
            *(_by_format(name, "bool", dict.fromkeys(formats, 1)) for name, formats in _KINDS.items()),
        ]
    )


def _list(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def _buffer(buffer: BufferPlan | None) -> str:
    if not buffer:
        return "{}"
    tile = (
        f"DataFormat::{buffer.format.name}, {{Height::{buffer.tile.height.name}, {int(buffer.tile.narrow)}}}"
    )
    return f"{{{buffer.address}, {buffer.page_size}, {buffer.pages}, {tile}}}"


def _places(places: Iterable[Place]) -> str:
    return _list(f"place({x}, {y})" for x, y in places)


def _text(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def _argument_roles(words: Sequence[int]) -> Iterator[str]:
    moved = False
    for word in words:
        role = ArgumentRole.PLAIN
        if isinstance(word, AccessorField):
            role = ArgumentRole.ACCESSOR_FIELD
            moved = True
        elif isinstance(word, AccessorFlags) and moved:
            role = ArgumentRole.ACCESSOR_FLAGS
        yield f"ArgumentRole::{role.name}"


def constants(
    kernel: KernelPlan, processor: Processor, buffers: Sequence[BufferPlan], config: TensixGridConfig
) -> str:
    """<dojix/build.h>: macros for the other headers. It has nothing that a kernel cannot depend on."""
    by_index = {buffer.index: buffer for buffer in buffers}
    bound_words = kernel.names.tensor_words
    macros: dict[str, object] = {
        "DOJIX_RELEASE": kernel.release.value,
        "DOJIX_PROCESSOR": processor.name,
        "DOJIX_ARGUMENTS": memory_map.arguments_address(processor),
        "DOJIX_BUFFERS": _list(_buffer(by_index.get(n)) for n in range(max(by_index, default=0) + 1)),
        "DOJIX_ARGUMENT_COUNT": len(kernel.compile_args),
        "KERNEL_COMPILE_TIME_ARGS": _list(
            f"{value % (1 << 32)}u" for value in (*kernel.compile_args, *bound_words)
        ),
        "DOJIX_ARGUMENT_ROLES": _list(_argument_roles(kernel.compile_args)),
        "DOJIX_BOUND_WORDS": len(bound_words),
        "DOJIX_BINDS": int(bool(kernel.names)),
        "DOJIX_FIRST_VARARG": len(kernel.names.runtime),
        "DOJIX_FIRST_COMMON_VARARG": len(kernel.names.common_labels),
        "DOJIX_NAMED_ARGUMENTS": "".join(f"{{{_text(k)}, {v % (1 << 32)}u}}, " for k, v in kernel.named_args),
        "MEM_L1_SIZE": config.l1_size,
        "ARCH_BLACKHOLE": 1,
        "KERNEL_BUILD": 1,
    }
    if processor in isa.DATA_MOVERS:
        plan = floorplan(config)
        macros |= {f"COMPILE_FOR_{processor.name}": 1, "NOC_INDEX": kernel.noc}
        macros |= {"NUM_DRAM_BANKS": len(plan.banks), "DOJIX_DRAM_BANKS": _places(plan.banks)}
        ends = [
            buffer.address + buffer.pages * buffer.page_size for buffer in buffers if not buffer.on_tensor
        ]
        macros |= {"DOJIX_BUFFERS_END": max(ends, default=memory_map.USER_BASE)}
        macros |= {"DOJIX_DRAM_COLUMNS": f"{sum({1 << x for x, _ in plan.banks})}u"}
        macros |= {"NUM_L1_BANKS": len(plan.cores), "DOJIX_L1_BANKS": _places(plan.cores.values())}
    else:
        options = vars(kernel.compute or ComputeOptions())
        macros |= {"COMPILE_FOR_TRISC": processor - Processor.UNPACK}
        macros |= {f"{prefix}_{processor.name}": 1 for prefix in ("TRISC", "UCK_CHLKC")}
        macros |= {f"DOJIX_{k.upper()}": v if isinstance(v, str) else int(v) for k, v in options.items()}
    return "#pragma once\n" + "".join(f"#define {name} {value}\n" for name, value in macros.items())


def defines(kernel: KernelPlan) -> str:
    """The user's. Each value stays within its own macro, whatever it holds."""
    lines = []
    for name, value in kernel.defines:
        if not _DEFINE.fullmatch(name):
            raise UsageError(f"{kernel.source.name} has a define whose name, {name!r}, is no identifier")
        lines.append(f"#define {name} {' '.join(value.splitlines())}\n\n")
    return "".join(lines)
