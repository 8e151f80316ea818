"""What the hosts of both chips share."""
