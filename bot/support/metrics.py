"""Prometheus metrics. Queue depth is the store's; the rest are this process's."""

from prometheus_client import Counter, Gauge, Histogram

turns = Counter("errand_turns", "Messages handled", ["platform", "outcome"])
turn_seconds = Histogram(
    "errand_turn_seconds",
    "From taking up a message to its delivered answer",
    buckets=(0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 300),
)
refusals = Counter("errand_refusals", "Messages turned away", ["reason"])
queue_depth = Gauge("errand_queue_depth", "Conversations that wait for an answer")
tokens = Counter("errand_tokens", "Model tokens, as reported or estimated", ["model"])
model_errors = Counter("errand_model_errors", "Failed model requests", ["kind"])
tool_errors = Counter("errand_tool_errors", "Failed tool calls", ["tool"])
platform_errors = Counter("errand_platform_errors", "Failed platform calls", ["platform", "kind"])
