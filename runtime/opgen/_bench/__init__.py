"""The timing step of `opgen bench`, which runs in a process of its own after the build."""
