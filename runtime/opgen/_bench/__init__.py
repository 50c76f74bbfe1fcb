"""The second half of `opgen bench`, which runs in a process of its own."""
