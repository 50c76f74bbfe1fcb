"""The passes that reshape loops before any value has its place."""
