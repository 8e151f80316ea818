"""Resolves a preset, a TOML file and `KEY=VALUE` texts, in that order, into blocks' configurations."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ..hw.config import PRESETS, Config, ConfigError, spell
from .catalogue import BLOCKS, Block
from .engine.cache import say
from .errors import UsageError, unknown

LARGEST_FILE = 1 << 20


def _keys(block: Block) -> list[str]:
    return [entry.name for entry in fields(block.config)]


def _from_text(text: str, like: object) -> Any:
    """`text` as the type of `like`. What does not parse stays text, for the configuration to refuse."""
    text = text.strip()
    if isinstance(like, tuple):
        return tuple(_from_text(item, like[0]) for item in text.strip("[]").split(",") if item.strip())
    if isinstance(like, bool):
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
    if isinstance(like, int):
        with suppress(ValueError):
            return int(text, 16 if re.match("0[xX]", text) else 10)
    return text


def _typed(value: Any, like: object) -> Any:
    if isinstance(value, str):
        return _from_text(value, like)
    return tuple(value) if isinstance(value, list) else value


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise UsageError(f"{path}: a configuration file may hold at most 1 MiB")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text, which TOML requires; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None


def _file_entries(document: dict[str, Any]) -> Iterator[tuple[str | None, str, Any]]:
    """(block, key, value), with the keys above the first table, which name no block, first."""
    for key, value in document.items():
        if not isinstance(value, dict):
            yield None, key, value
    for name, table in document.items():
        if isinstance(table, dict):
            if name not in BLOCKS:
                raise unknown("block", name, BLOCKS)
            yield from ((name, key, value) for key, value in table.items())


class Changes:
    """What has been set so far, for every block, so that a mistake in an unused table is caught too."""

    def __init__(self, blocks: Sequence[Block], preset: object) -> None:
        if not isinstance(preset, str) or preset not in PRESETS:
            raise unknown("preset", preset, PRESETS)
        self._selected = blocks
        self.given: dict[str, set[str]] = {name: set() for name in BLOCKS}
        """The keys that have been set, other than by the preset."""
        self._values = {name: dict(PRESETS[preset].get(block.config, {})) for name, block in BLOCKS.items()}

    def set(self, name: str | None, key: str, value: Any) -> None:
        if name is not None and name not in BLOCKS:
            raise unknown("block", name, BLOCKS)
        candidates = self._selected if name is None else [BLOCKS[name]]
        owners = [block for block in candidates if key in _keys(block)]
        if not owners:
            keys = dict.fromkeys(known for block in candidates for known in _keys(block))
            raise unknown(
                f"{candidates[0].name} parameter" if len(candidates) == 1 else "parameter", key, keys
            )
        values = {block: _typed(value, getattr(block.config, key)) for block in owners}
        takers = [block for block in owners if block.config.takes(key, values[block])]
        for block in owners:
            if takers and block not in takers and len(candidates) == len(BLOCKS):
                say(f"{block.name} cannot have {key}={spell(value)}, so it keeps its own")
                continue
            self._values[block.name][key] = values[block]
            self.given[block.name].add(key)

    def configs(self) -> dict[str, Config]:
        configs = {}
        for name, values in self._values.items():
            try:
                configs[name] = BLOCKS[name].config(**values)
            except ConfigError as error:
                raise UsageError(f"{name}: {error}") from None
        return {block.name: configs[block.name] for block in self._selected}


def gather(blocks: Sequence[Block], preset: str | None, file: Path | None, texts: Sequence[str]) -> Changes:
    """A key without `BLOCK.` goes to all of `blocks` that have it."""
    document = _read(file) if file else {}
    file_preset = document.pop("preset", "default")
    changes = Changes(blocks, file_preset if preset is None else preset)
    try:
        for entry in _file_entries(document):
            changes.set(*entry)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    for text in texts:
        target, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {text!r}")
        name, dot, key = target.strip().rpartition(".")
        changes.set(name if dot else None, key, value)
    return changes


def resolve(
    blocks: Sequence[Block], preset: str | None = None, file: Path | None = None, texts: Sequence[str] = ()
) -> dict[str, Config]:
    """Each block's configuration by name."""
    return gather(blocks, preset, file, texts).configs()


def differences(config: Config) -> list[str]:
    """The `KEY=VALUE` texts that turn the defaults into `config`."""
    defaults = asdict(type(config)())
    return [f"{key}={spell(value)}" for key, value in asdict(config).items() if value != defaults[key]]
