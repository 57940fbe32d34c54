"""StableHLO text and the programs that it denotes: types, attributes, parser and printer."""
