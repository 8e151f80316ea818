"""The `d1_vector` block: the pipeline that feeds the SIMD and matrix units from SRAM."""
