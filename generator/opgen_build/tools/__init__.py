"""Commands that tell an author about a package."""
