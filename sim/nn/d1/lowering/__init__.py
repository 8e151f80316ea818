"""From a graph's operators to steps: decomposes each operator, and fuses what it can.

expression.py is the arithmetic of one element, and functions.py builds exp and the like from it. builder.py
delays that arithmetic until it must be stored, which is what fuses it. The other files each lower a family
of operators, and top.py walks the graph.
"""
