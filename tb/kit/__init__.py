"""The testbench kit: a source, a sink, a monitor and a scoreboard, stepped together by a rig."""

from .bits import pack, unpack
from .cases import case
from .rig import Rig
from .streams import Beat, Monitor, Scoreboard, Sink, Source

__all__ = ["Beat", "Monitor", "Rig", "Scoreboard", "Sink", "Source", "case", "pack", "unpack"]
