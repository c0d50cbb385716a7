"""The model file, the devices that run its graph, and p-values."""
