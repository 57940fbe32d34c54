"""The language server. Only protocol.py imports pygls."""
