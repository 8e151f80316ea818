"""Benches for the tori's routers, which `tensix_noc` and `tensix_dram` both hold."""
