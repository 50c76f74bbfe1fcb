"""How each library turns a function and its arguments into a run, in every section."""
