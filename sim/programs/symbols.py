"""Edits the symbol table of an object file, as `objcopy` would. The compiler's own cannot."""

import io
from collections.abc import Container
from pathlib import Path
from typing import Any

from elftools.construct import Container as Entry
from elftools.elf.elffile import ELFFile

RENAMED_PREFIX = b"__shipped_"
TABLE_ALIGNMENT = 8


def weaken(path: Path, renamed: Container[str] = (), removed: Container[str] = ()) -> None:
    """Makes every definition weak, so that a program may have its own.

    Those in `renamed` get `RENAMED_PREFIX`. Their old names become undefined, so the object's own calls
    go to a replacement too. Those in `removed` likewise become undefined, and get no other name.
    """
    content = bytearray(path.read_bytes())
    elf: Any = ELFFile(io.BytesIO(content))
    table = elf.get_section_by_name(".symtab")
    names = bytearray(table.stringtable.data())
    encode = elf.structs.Elf_Sym.build
    size = table["sh_entsize"]
    entries = bytearray(table.data())
    for number in range(table["sh_info"], table.num_symbols()):  # The local symbols come first.
        symbol = table.get_symbol(number)
        entry = symbol.entry
        if entry.st_shndx == "SHN_UNDEF":
            continue
        entry.st_info.bind = "STB_WEAK"
        if symbol.name in renamed and symbol.name not in removed:
            entries += encode(Entry(**{**entry, "st_name": len(names)}))
            names += RENAMED_PREFIX + symbol.name.encode() + b"\0"
        if symbol.name in renamed or symbol.name in removed:
            entry.update({"st_shndx": "SHN_UNDEF", "st_value": 0, "st_size": 0})
            entry.st_info.bind = "STB_GLOBAL"
            entry.st_other.visibility = "STV_DEFAULT"
        entries[number * size : (number + 1) * size] = encode(entry)

    # Both tables may have grown, so they move to the end of the file.
    for number, data in ((elf.get_section_index(".symtab"), entries), (table["sh_link"], names)):
        content += bytes(-len(content) % TABLE_ALIGNMENT)
        header = elf.get_section(number).header
        header.update({"sh_offset": len(content), "sh_size": len(data)})
        start = elf["e_shoff"] + number * elf["e_shentsize"]
        content[start : start + elf["e_shentsize"]] = elf.structs.Elf_Shdr.build(header)
        content += data
    path.write_bytes(content)
