"""The 64-byte SIMD unit."""
