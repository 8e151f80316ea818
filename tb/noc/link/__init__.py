"""The testbench of `link_bridge`, which carries a credit-based link over a long connection.

`regression.py` holds both the environment and the tests. It loops the long link back, so that one bridge is
both ends, and drives it with the link models in `tb/noc/links.py`.

`view.py` lists the rows that its waves open on.
"""
