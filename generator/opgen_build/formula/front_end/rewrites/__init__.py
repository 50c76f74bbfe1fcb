"""What is found in a formula's syntax, and rewritten there, before it is read."""
