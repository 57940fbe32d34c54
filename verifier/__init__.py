"""Checks a parsed program against the specification, and reports every violation in one pass."""
