"""NumPy's arrays and Python's control flow, as nodes and statements. It knows no syntax."""
