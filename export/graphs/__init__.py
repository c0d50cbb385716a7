"""The ONNX scan graph of each network."""
