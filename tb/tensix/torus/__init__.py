"""Tests of the routers of Tensix's two torus NoCs.

The routers are not a block of their own: `tensix_noc` and `tensix_dram` both contain them.

- `router_bench.py`: drivers and a cycle-accurate checker for one router.
- `lone_routers.py`: a top level and random traffic for that bench, which both blocks' regressions run.
- `routers.py`: tests of small tori made of routers alone.
"""
