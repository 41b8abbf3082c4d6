"""The run folder on disk: settings, tables, checkpoints and policies."""
