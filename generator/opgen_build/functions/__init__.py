"""`opgen_build.op`: the front end that makes a spec from a Python function."""
