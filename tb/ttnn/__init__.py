"""Tenstorrent's operator kernels, from the `ttnn` wheel: fetching them, and compiling them as a benchmark."""
