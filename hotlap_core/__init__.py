"""What the roles must agree on: settings, messages, sockets and network layouts."""
