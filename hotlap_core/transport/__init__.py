"""The messages between roles, and the ZeroMQ sockets that carry them."""
