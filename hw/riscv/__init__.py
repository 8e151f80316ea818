"""What the scalar cores of both chips share, at either register width."""
