"""From an op's arguments to a checked call, and from there to its kernel or to a transform."""
