"""Learning: losses, the update step and the weight broadcast."""
