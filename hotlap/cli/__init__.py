"""Every command and flag. Slow imports are deferred, so that help stays quick."""
