"""Lays analysed ops out as text, through the Jinja templates."""
