"""From steps to a plan: which node computes each tile, where every element lies, and what each task awaits.

The planner keeps the address of every element of every array, in a numpy array of the same shape. A view of
those tells it where a tile's operands are, and so whether to read them in place or to copy them together.
Each task waits for those that wrote what it reads, and for those that last used the memory that it writes.
"""
