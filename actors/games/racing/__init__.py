"""SNES racing games, each described by a game file and played on an emulator."""
