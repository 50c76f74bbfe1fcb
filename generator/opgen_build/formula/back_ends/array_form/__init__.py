"""Writes a formula with loops as operations on whole arrays, for torch and JAX to run."""
