"""Unit tests that drive one of the core's components alone, and compare it with a model in every cycle.

A needless stall, or a wrong bit that few programs set, shows in no architectural result. `top.py` holds the
components, and each other module tests one or two of them.
"""
