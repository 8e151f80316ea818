"""What runs on the cores: start-up code, headers and programs."""
