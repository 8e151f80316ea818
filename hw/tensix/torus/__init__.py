"""Tensix's two unidirectional tori: their packets, routing and routers."""
