"""A node's network interface: the DMA engine, its list parser and the semaphores."""
