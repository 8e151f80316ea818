"""The testbench of `mesh`, a grid of routers.

- `bench.py`: a driver and a scoreboard at every node.
- `regression.py`: the tests of the whole mesh.
- `lone_router.py`: one of the mesh's routers, tested alone on the `router` testbench.

`view.py` lists the rows that its waves open on.
"""
