"""Questions about a program that take more than a plain run. Read each from its first module.

orders      orders
judge       judge, survey (runs the program on `possible` values), then by kind of op: reductions, batch_norms,
            elementwise (with latitude) and companions. For a reduction: choices, folds, reducers, and either
            enumeration (every tree) or bounds and stalling (what no tree passes)
diff        diff, samples, noise, accumulating, shrinking, landmarks
--stats     statistics, refolding, watched_folds, overflow
--trace     trace
shared      comparing, layouts
"""
