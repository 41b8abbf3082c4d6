"""The kinds of game, a folder each, and the bundled game files and ROMs."""
