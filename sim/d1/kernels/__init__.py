"""The host's side of the kernels in sw/d1/kernels. docs/kernels.md is the manual."""
