"""Turns an answer in the making into previews and final messages."""
