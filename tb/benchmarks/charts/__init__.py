"""The charts that the benchmarks draw."""
