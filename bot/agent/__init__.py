"""Answers with the model: the prompt, the function-calling loop, approvals and summaries."""
