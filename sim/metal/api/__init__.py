"""The host API: devices, tensors, programs and kernels."""
