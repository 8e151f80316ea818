"""The testbench of `table_router`, the mesh router that looks its routes up in tables.

`regression.py` holds both the environment and the tests. It loads random tables, and reuses the `router`
testbench's model of arbitration.

`view.py` lists the rows that its waves open on.
"""
