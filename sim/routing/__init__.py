"""Fault-tolerant routing: maps of dead parts, and the tables that avoid them."""
