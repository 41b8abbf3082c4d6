"""The command's output, and the signals that ask it to stop."""
