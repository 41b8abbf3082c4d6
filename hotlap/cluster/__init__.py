"""A run in the background, with dashboards, and with actors on other machines."""
