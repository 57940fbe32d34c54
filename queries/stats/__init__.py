"""Which values saturate or wrap? Start at `statistics`."""
