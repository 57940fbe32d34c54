"""Plain StableHLO with the same bits: no quantized types, no promotion, no batch norm. Start at `program`."""
