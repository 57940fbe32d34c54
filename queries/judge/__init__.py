"""Is this result legal? Start at `verdicts`."""
