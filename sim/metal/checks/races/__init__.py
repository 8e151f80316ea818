"""Happens-before race detection: judges each access by what its program has waited for."""
