"""The parts of a DRAM port that know only AXI4: a reader, a writer, and the ordering between them."""
