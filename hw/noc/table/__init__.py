"""The `table_router` block: table-based, fault-tolerant routing for a mesh with dead nodes or links."""
