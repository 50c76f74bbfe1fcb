"""The graph that all stages work on, the table of its functions, and how to build nodes."""
