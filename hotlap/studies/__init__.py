"""Many small runs side by side: comparisons of variants, and sweeps over settings."""
