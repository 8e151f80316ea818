"""The host's side of the ready-made kernels in sw/d1/kernels. docs/reference/kernels.md is the manual.

Each is a function that takes a device. It checks its arrays, shares them among the nodes, runs the C source
and gathers the result. docs/contributing.md has the steps to add one.
"""
