"""`hotlap polish`: a search over save states for the quickest race."""
