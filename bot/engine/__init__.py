"""The way of a message: intake, worker, and one ticket's handling. It is given the commands."""
