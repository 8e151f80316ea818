"""The `circular_buffer` block: queues of pages in L1, between a core's kernels."""
