"""Tensix's two one-way tori: their packets, routing and routers."""
