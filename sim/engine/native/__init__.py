"""The native engine: any number of nodes from a few compiled models. docs/engine.md is its manual."""

from .engine import Engine, Trace
from .topology import Topology

__all__ = ["Engine", "Topology", "Trace"]
