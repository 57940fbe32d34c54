"""Runs a verified program, on one process or on a grid of them."""
