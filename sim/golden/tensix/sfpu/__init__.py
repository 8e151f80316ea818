"""The model of `tensix_sfpu`, written from Tenstorrent's ISA documents for Blackhole."""

from .top import DstMode, Sfpu

__all__ = ["DstMode", "Sfpu"]
