"""Runs a checked call: as Python code, or as native code on the engine's threads."""
