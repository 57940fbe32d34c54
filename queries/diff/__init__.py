"""Is this rewrite right? Start at `search`."""
