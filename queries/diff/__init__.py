"""Is this rewrite right? Start at `search`, or at `exact` for proofs."""
