"""The `router` block, and the input-buffered switch that Tensix's routers share with it."""
