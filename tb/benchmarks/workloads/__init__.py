"""What several benchmarks and charts run."""
