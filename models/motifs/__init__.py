"""Known motifs, and first-layer filters that start from them."""
