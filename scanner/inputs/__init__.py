"""A genome, its tracks and tracks.yaml, opened together as a `Source`."""
