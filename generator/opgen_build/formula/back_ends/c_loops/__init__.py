"""Writes the loop IR as C. Start at c_writer.py."""
