"""Explain scores, and find the motifs that a network has learned."""
