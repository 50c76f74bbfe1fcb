"""Tests ops on inputs drawn from their specs."""
