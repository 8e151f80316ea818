"""The checks beyond a regression: proofs, coverage, mutation and the parameter sweep."""
