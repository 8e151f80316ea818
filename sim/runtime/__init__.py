"""What the hosts of both chips share: the protocol of a device, errors, an allocator and timelines."""
