"""Storing steps, drawing batches and holding the replay ratio."""
