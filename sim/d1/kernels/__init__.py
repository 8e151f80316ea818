"""The host's side of the kernels in sw/d1/kernels. docs/reference/kernels.md is the manual."""
