"""The built-in tools. Each is found through the `errand.tools` entry points."""
