"""Measurements against the stand-ins of the test suite. See docs/performance.md."""
