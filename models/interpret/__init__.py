"""Explain scores, and find the motifs that a network has learned. These names are public, and need the `all` extra."""

from cisscan.models.interpret.tasks import Explanations, LearnedMotifs, explain, find_motifs

__all__ = ["Explanations", "LearnedMotifs", "explain", "find_motifs"]
