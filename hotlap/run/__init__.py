"""One run: resolving its settings, fitting it to the machine, and supervising it."""
