"""The `dojix` command: one file a verb."""
