"""Game files, and the rules that turn an emulator into a racing environment."""
