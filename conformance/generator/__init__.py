"""Generates valid programs for the core ops, with their arguments."""
