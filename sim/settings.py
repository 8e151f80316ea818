"""Resolves a preset, a TOML file and `KEY=VALUE` texts, in that order, into blocks' configurations."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from ..hw.config import PRESETS, Config, ConfigError, spell
from .catalogue import BLOCKS, Block
from .tools.cache import say
from .tools.errors import UsageError, unknown
from .tools.inputs import read_at_most
from .tools.sizes import whole_number


@dataclass(frozen=True)
class Setting:
    """One parameter's value, from a file or from the command line."""

    block: str | None
    """None for each selected block that has the key."""
    key: str
    value: Any
    file: Path | None = None
    """None if it is from `--set`."""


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
            return whole_number(text)
    return text


def _typed(value: Any, like: object) -> Any:
    if isinstance(value, str):
        return _from_text(value, like)
    return tuple(value) if isinstance(value, list) else value


def _read(path: Path) -> dict[str, Any]:
    content = read_at_most(path, 1, "a configuration file")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text, which TOML requires; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        bare = re.search(rb"(?im)^[^#\n]*= *([0-9.]+ ?[kmg]i?b?)\s*(#|$)", content)
        hint = f'. A size with a unit needs quotes: "{bare[1].decode()}"' if bare else ""
        raise UsageError(f"{path}: not valid TOML: {error}{hint}") from None


def _file_settings(document: dict[str, Any], path: Path) -> Iterator[Setting]:
    """Yields a TOML file's settings: its top-level keys first, so that a block's table overrides them."""
    for key, value in document.items():
        if not isinstance(value, dict):
            yield Setting(None, key, value, path)
    for name, table in document.items():
        if isinstance(table, dict):
            if name not in BLOCKS:
                raise UsageError(f"{path}: {unknown('block', name, BLOCKS)}")
            yield from (Setting(name, key, value, path) for key, value in table.items())


def read(preset: str | None, file: Path | None, texts: Sequence[str]) -> tuple[str, list[Setting]]:
    """The preset's name, and the settings that follow it, in order."""
    document = _read(file) if file else {}
    file_preset = document.pop("preset", "default")
    preset = file_preset if preset is None else preset
    if not isinstance(preset, str) or preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    settings = list(_file_settings(document, file)) if file else []
    for text in texts:
        target, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {text!r}")
        name, dot, key = target.strip().rpartition(".")
        settings.append(Setting(name if dot else None, key, value))
    return preset, settings


def _values(setting: Setting, selected: Sequence[Block]) -> Iterator[tuple[str, Any]]:
    """Each block that takes the setting, and its value there."""
    name = setting.block
    key = setting.key
    if name is not None and name not in BLOCKS:
        raise unknown("block", name, BLOCKS)
    if name is not None and not setting.file and BLOCKS[name] not in selected:
        names = ", ".join(block.name for block in selected)
        raise UsageError(
            f"--set {name}.{key} would change nothing, as {name} is not selected. "
            f"`dojix list BLOCK` gives the parameters of those that are: {names}"
        )
    candidates = selected if name is None else [BLOCKS[name]]
    owners = [block for block in candidates if key in _keys(block)]
    if not owners:
        keys = dict.fromkeys(known for block in candidates for known in _keys(block))
        raise unknown(f"{candidates[0].name} parameter" if len(candidates) == 1 else "parameter", key, keys)
    values = {block: _typed(setting.value, getattr(block.config, key)) for block in owners}
    accepting = [block for block in owners if block.config.takes(key, values[block])]
    for block in owners:
        # With every block selected, a value that only some accept is skipped for the rest, and is no error.
        if accepting and block not in accepting and len(candidates) == len(BLOCKS):
            say(f"{block.name} cannot have {key}={spell(setting.value)}, so it keeps its own")
        else:
            yield block.name, values[block]


def apply(blocks: Sequence[Block], preset: str, settings: Sequence[Setting]) -> dict[str, Config]:
    """The configuration of each of `blocks`. All are made, so that a mistake in an unused table is caught."""
    values = {name: dict(PRESETS[preset].get(block.config, {})) for name, block in BLOCKS.items()}
    for setting in settings:
        try:
            for name, value in _values(setting, blocks):
                values[name][setting.key] = value
        except UsageError as error:
            raise UsageError(f"{setting.file}: {error}" if setting.file else str(error)) from None
    configs = {}
    for name, block in BLOCKS.items():
        try:
            configs[name] = block.config(**values[name])
        except ConfigError as error:
            raise UsageError(f"{name}: {error}") from None
    return {block.name: configs[block.name] for block in blocks}


def resolve(
    blocks: Sequence[Block], preset: str | None = None, file: Path | None = None, texts: Sequence[str] = ()
) -> dict[str, Config]:
    """Each block's configuration by name. A key without `BLOCK.` goes to all of `blocks` that have it."""
    return apply(blocks, *read(preset, file, texts))


def differences(config: Config) -> list[str]:
    """The `KEY=VALUE` texts that turn the defaults into `config`."""
    defaults = asdict(type(config)())
    return [f"{key}={spell(value)}" for key, value in asdict(config).items() if value != defaults[key]]
