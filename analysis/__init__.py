"""Facts that follow from spec/. The lints, the kernels and the queries share them; the definitions use none."""
