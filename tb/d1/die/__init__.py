"""The testbench of `d1_die`, a mesh of D1 nodes.

`regression.py` holds the environment and most tests. It puts a small die in the middle of a larger
system, and models the nodes beyond the die's edges. `wiring.py` checks every pin, with the nodes stubbed out.

`view.py` lists the rows that its waves open on.
"""
