"""The native engine: any number of nodes from a few compiled models. docs/guides/engine.md is its manual."""

from .axi_memory import AxiMemory
from .delays import Delays
from .engine import Engine
from .ranks import Ranks, mpi_ranks
from .split import SplitEngine
from .storage import Storage
from .topology import Topology
from .trace import Trace

__all__ = [
    "AxiMemory",
    "Delays",
    "Engine",
    "Ranks",
    "SplitEngine",
    "Storage",
    "Topology",
    "Trace",
    "mpi_ranks",
]
