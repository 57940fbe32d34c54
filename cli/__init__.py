"""The commands, one module each. Nothing outside this package prints."""
