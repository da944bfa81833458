"""What every layer may use: settings, translation, logs, HTTP, text and child processes."""
