"""The other side of each pair. They run with their own packages on the path, and print JSON."""
