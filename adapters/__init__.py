"""Chat platforms. Each is found through the `errand.adapters` entry points."""
