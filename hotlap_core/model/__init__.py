"""The Q network, described once. The learner runs it in torch, and actors in NumPy."""
