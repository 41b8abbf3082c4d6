"""Emulators behind one interface, `base.Emulator`."""
