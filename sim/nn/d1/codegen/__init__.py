"""From a plan to what the nodes run: a vector kernel for each formula, and a command stream for each thread.

The rest of the program is the firmware in sw/d1/nn/, which is the same for every model.
"""
