"""Models of routing and arbitration, and the proofs that a network cannot deadlock."""
