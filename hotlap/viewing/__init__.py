"""Seeing a game: films, and the browser page of `watch` and `play`."""
