"""The pages that Errand serves."""
