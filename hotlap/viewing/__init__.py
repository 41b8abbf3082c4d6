"""The browser page of `hotlap watch` and `hotlap play`."""
