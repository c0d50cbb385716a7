"""From a checkpoint to one ONNX file: a scan graph checked against PyTorch, its faster variants, and the card."""
