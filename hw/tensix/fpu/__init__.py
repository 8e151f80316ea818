"""The matrix unit of `tensix_math`, after Blackhole's FPU: 16 columns of dot-product lanes."""
