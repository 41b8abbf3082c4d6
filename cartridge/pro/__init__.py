"""racer-pro, the cartridge that stands in for F-Zero."""
