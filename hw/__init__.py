"""The hardware, in Amaranth. Nothing here touches files, processes or simulators."""
