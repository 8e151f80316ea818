"""Tests of the logic that `ScalarCore` has between its units, on a shell in which every unit is a stub.

Programs leave most of a PC, a fault's value or an arbiter's order unseen. Here the stubs give any values that
their ports allow, and a model of each stage says what every cycle's outputs must be.

- `front_end.py`: fetch, the instruction cache's control, and decode.
- `execute.py`: the issue crossbar, the lanes, the trace and the dispatch credits.
- `retire.py`: commits, and each thread's status.
- `counters.py`: the performance counters.
- `cases.py`: the shell, and the tests.
"""
