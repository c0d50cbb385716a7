"""Fit and calibrate a network, and save checkpoints."""
