"""The implementations that the suite and the fuzzer can run on. Only worker processes import jax or IREE."""
