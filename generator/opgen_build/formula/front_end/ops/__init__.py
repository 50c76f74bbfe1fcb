"""The parts of the front end that deal with whole ops: their arguments, returns and calls."""
