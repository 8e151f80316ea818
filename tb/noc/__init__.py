"""Testbenches of the mesh network-on-chip, in folders that mirror `hw/noc`.

- `link/`, `router/`, `table/`, `mesh/`: the link bridge, the two kinds of router, and a whole mesh.
- `links.py`: bus functional models of a credit-based link, which the D1 and Tensix testbenches use too.
- `flits.py`: helpers to build flits, and to decode flits, faults and counters.
- `lockstep.py`: the native engine compared with the mesh's Verilog, cycle by cycle.
- `view.py`: rows of waves that several blocks' views share.
"""
