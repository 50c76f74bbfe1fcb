"""Projects that ship ops: `opgen init`, and the hook that builds their wheels."""
