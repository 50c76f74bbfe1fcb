"""Packages in the user's cache, of which each part is built when it is first used."""
