"""The instruction-set model that both chips' cores are compared with."""
