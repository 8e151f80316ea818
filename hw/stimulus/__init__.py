"""RTL that only drives tests and benchmarks. It is in no block."""
