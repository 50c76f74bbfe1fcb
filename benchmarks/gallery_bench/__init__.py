"""What the benchmarks of the gallery share."""
