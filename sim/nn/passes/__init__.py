"""What is done to a graph whatever the chip: folding constants, and recognising layers that are spelt out."""

from ..graph import Graph
from .activations import recognise_activation
from .attention import recognise_attention
from .batch_norm import fold_batch_norm
from .builder import Builder
from .normalisation import recognise_normalisation
from .rewrite import rewrite

__all__ = ["Builder", "optimise"]


def optimise(graph: Graph, builder: Builder) -> Graph:
    """`builder` is the one that made `graph`. Every tensor that remains keeps its name and its meaning."""
    for rule in (recognise_normalisation, recognise_activation, recognise_attention, fold_batch_norm):
        graph = rewrite(graph, builder, rule)
    return graph
