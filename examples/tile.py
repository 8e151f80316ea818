"""An all-reduce over a training tile of RTL nodes: dojix mpiexec -n 2 python examples/tile.py [--dead]

Its 8,850 nodes are of the `tiny` preset, with 64 KiB of SRAM each.
"""

import argparse

import numpy as np

from dojix.hw.config import PRESETS
from dojix.sim import d1
from dojix.sim.golden.all_reduce import tree_all_reduce

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dead", action="store_true", help="with the centre die dead")
dead = d1.Dead(dies=[(2, 2)] * parser.parse_args().dead)

with d1.System((5, 5), d1.DieConfig(**PRESETS["tiny"][d1.NodeConfig]), dead=dead, mpi=True) as tile:
    parts = np.random.default_rng(0).standard_normal((len(tile.nodes), 256), np.float32)
    sums, run = tile.all_reduce(parts)

assert (sums == tree_all_reduce(parts)).all()
if tile.ranks.rank == 0:
    print(run)
