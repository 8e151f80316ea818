"""Testbenches of the arithmetic blocks in `hw/numeric`.

- `convert/`, `matmul/`: the format converter and the matrix engine.
- `matmul_axi/`: that engine as a peripheral.
- `convert_soak.py`: exhaustive sweeps of the converter, too long for its regression.
- `fma_stimulus.py`: corner-case operands for the FP32 fused multiply-add.
"""
