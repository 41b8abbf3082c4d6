"""Every command and flag. Imports are deferred, so that help stays quick."""
