"""infer, vmap and the gradients. Each is a Trace, and they nest through one dispatch."""
