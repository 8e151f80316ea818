"""Latency that is added to a topology for a while, with no new engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...tools.errors import UsageError
from .topology import LONGEST_DELAY, Topology


@dataclass(frozen=True, kw_only=True)
class Delays:
    """Extra cycles on some streams and memories. Each is constant, so it reorders no beats of one stream."""

    streams: Mapping[tuple[int, str], int] = field(default_factory=dict)
    """By the node that sends, and its output stream."""
    memories: Mapping[tuple[int, str], int] = field(default_factory=dict)
    """By node, and the prefix of its master's ports."""

    def check(self, topology: Topology) -> None:
        joined = {(channel.sender, channel.stream) for channel in topology.channels}
        for node, stream in self.streams.keys() - joined:
            raise UsageError(f"{stream} of node {node} is not an output stream that is joined")
        for node, master in self.memories.keys() - topology.memories.keys():
            raise UsageError(f"no memory is attached to {master} of node {node}")
        for cycles in (*self.streams.values(), *self.memories.values()):
            if cycles not in range(LONGEST_DELAY + 1):
                raise UsageError(f"delay must be 0 to {LONGEST_DELAY}, not {cycles}")


NO_DELAYS = Delays()
