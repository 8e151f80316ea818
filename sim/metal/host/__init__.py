"""Builds Metalium's C++ host programs, and serves their calls with the API that Python uses."""
