"""Settings, recipes, and how the values and files that users write are read."""
