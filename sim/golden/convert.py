"""The golden model of the `convert` block."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.config import ConvertConfig
from ...hw.numeric.formats import NARROW_FORMATS, Format, Rounding
from . import formats, random_source

_NARROW = {format.value: format for format in NARROW_FORMATS}


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """What a beat asks for. A format or a rounding may be a bare port code, even a reserved one."""

    source: Format | int = Format.FLOAT32
    source_bias: int = 0
    target: Format | int = Format.FLOAT32
    target_bias: int = 0
    rounding: Rounding | int = Rounding.NEAREST

    def ports(self) -> dict[str, int]:
        """The fields as they stand on the ports."""
        return {name: getattr(value, "value", value) for name, value in vars(self).items()}


class ConvertModel:
    """The block just after a reset. Its only state is the seed, and the stochastic beats since."""

    def __init__(self, config: ConvertConfig) -> None:
        self._lanes = config.lanes
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self._seed = seed
        self._count = 0

    def convert(self, conversion: Conversion, data: ArrayLike) -> tuple[NDArray[np.uint32], formats.Flags]:
        """The results and flags for `data`, which has a row of 32-bit words for each beat."""
        words = np.array(data, np.uint32)
        if words.ndim != 2 or words.shape[1] != self._lanes:
            raise ValueError(f"data must have the shape (beats, {self._lanes}), not {words.shape}")
        ports = conversion.ports()
        draws = self._next_draws(len(words)) if ports["rounding"] == Rounding.STOCHASTIC.value else None

        raised = np.zeros((len(formats.Flags._fields), *words.shape), bool)
        if source := _NARROW.get(ports["source"]):
            codes = words % (1 << NARROW_FORMATS[source].bits)
            values, flags = formats.decode_with_flags(codes, source, _bias(source, conversion.source_bias))
            words = values.view(np.uint32)
            raised = raised | flags
        if target := _NARROW.get(ports["target"]):
            bias = _bias(target, conversion.target_bias)
            codes, flags = formats.encode_with_draws(words.view(np.float32), target, bias, draws)
            words = codes.astype(np.uint32)
            raised = raised | flags

        flags = formats.Flags(*raised)
        return words, flags._replace(invalid=flags.invalid | _uses_reserved_code(ports))

    def _next_draws(self, beats: int) -> NDArray[np.uint16]:
        self._count += beats
        return random_source.draws(self._seed, np.arange(self._count - beats, self._count), self._lanes)


def _bias(format: Format, bias: int) -> int | None:
    return bias if NARROW_FORMATS[format].configurable else None


def _uses_reserved_code(ports: dict[str, int]) -> bool:
    fields = {"source": Format, "target": Format, "rounding": Rounding}
    return any(ports[name] not in [member.value for member in kind] for name, kind in fields.items())
