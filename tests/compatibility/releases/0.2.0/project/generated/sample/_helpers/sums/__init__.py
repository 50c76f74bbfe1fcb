"""A helper that is a package."""
