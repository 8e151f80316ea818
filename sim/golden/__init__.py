"""The numpy reference of every block, written from its specification."""
