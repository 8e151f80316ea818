"""The network: links, routing, buffering and switching, and the mesh built from them."""
