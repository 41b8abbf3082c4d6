"""Playing a stored policy: choosing the best, scoring it and recording videos."""
