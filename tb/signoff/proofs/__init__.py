"""Unbounded proofs, at small parameters."""
