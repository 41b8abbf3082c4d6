"""Three ways to start the same roles: in this process, as plain processes, or under Ray."""
