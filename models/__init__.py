"""PyTorch networks with their training, evaluation and explanation; `pretrained` holds the bundled models."""
