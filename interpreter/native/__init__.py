"""Compiles scalar programs into loops with llvmlite. It knows no op on tensors, and no quantization."""
