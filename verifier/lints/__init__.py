"""The numeric lints: warnings about valid programs whose numbers may still come out wrong.

`lint` gathers the `facts` (graph, constants, folds, ranges), and asks accumulators, algebra and masks for hazards.
"""
