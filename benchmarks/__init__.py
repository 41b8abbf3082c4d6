"""Speed and learning measurements. docs/results.md says how each is run."""
