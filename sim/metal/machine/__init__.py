"""The grid in the native engine, and the record of what each of its cores does."""
