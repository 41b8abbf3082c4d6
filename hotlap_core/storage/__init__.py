"""Writing files so that a crash or a damaged disk cannot go unnoticed."""
