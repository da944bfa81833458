"""The way of a message: intake, worker, turn and the function-calling loop."""
