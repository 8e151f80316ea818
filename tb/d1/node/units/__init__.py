"""Unit tests of the node's parts, which reach the high bits that a small node's programs leave at 0.

- `interface.py`, `interface_timing.py`: the network interface, on `interface_bench.py`.
- `dma.py`: the DMA's address generator, and its check of a transfer.
- `registers.py`, `access_table.py`: the control registers, and the ordering of scalar and vector accesses.
- `notices.py`: when the node interrupts its host.
"""
