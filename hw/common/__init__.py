"""Parts that every block uses: shared modules, queues, arbiters and the SRAM."""
