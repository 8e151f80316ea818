"""Compiles a neural network for a chip, and runs it from DRAM to DRAM. docs/guides/models.md is the manual.

importers/ read a model as the graph of graph.py, and passes/ fold and fuse that for any chip. d1/ lowers it,
plans it and runs it. model.py joins them, and report.py is what a run tells of itself.
"""

from . import extra as extra
from .generation import Token, generate
from .graph import ModelError
from .model import Model, load
from .report import Report, Row

__all__ = ["Model", "ModelError", "Report", "Row", "Token", "generate", "load"]
