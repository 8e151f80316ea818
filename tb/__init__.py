"""The cocotb testbenches, laid out like the hardware, and what runs them."""
