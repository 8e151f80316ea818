"""IEEE 754 FP32 lanes, which both chips' vector units are built from."""
