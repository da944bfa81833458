"""Sorts a model's text into thoughts, calls and the answer, where its server has not."""
