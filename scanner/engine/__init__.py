"""Plan chunks, score them, make calls, and hand them to sinks."""
