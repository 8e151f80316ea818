"""Keeps the state that a card's tile engine would have, and names each operation that it would not suit."""
