"""Training a network that gives each band of a filter bank a gain."""
