"""The `table_router` block: table-based routing, for a mesh with dead parts."""
