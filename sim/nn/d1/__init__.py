"""The D1's lowering, from a graph to a launch. docs/guides/compiler.md explains it.

lowering/ turns the graph into the few kinds of step in steps.py, which fix every bit of the result, and
golden.py computes those in numpy. planning/ divides the steps into tasks for each node's threads, codegen/
writes their kernels and command streams, and launch.py runs them. profile.py makes the report's rows.
"""
