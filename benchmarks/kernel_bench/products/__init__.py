"""Matrix products and plain attention, against the libraries that are tuned for them."""
