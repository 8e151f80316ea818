"""What runs outside programs and keeps files: the cache, processes, fetching, Verilator and GTKWave."""
