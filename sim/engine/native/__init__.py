"""The native engine: any number of nodes from a few compiled models. docs/engine.md is its manual."""

from .axi_memory import AxiMemory
from .engine import Engine, Trace
from .topology import Topology

__all__ = ["AxiMemory", "Engine", "Topology", "Trace"]
