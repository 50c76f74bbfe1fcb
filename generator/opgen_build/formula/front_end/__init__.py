"""From a spec's formula to a graph. No other stage knows about specs."""
