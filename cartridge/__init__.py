"""Source of the bundled SNES cartridge. `python -m cartridge.build` makes the ROM."""
