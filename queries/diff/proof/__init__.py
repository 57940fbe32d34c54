"""Proves that a second program gives only results that a first allows. Start at `prover`.

Both programs run on terms in place of numbers, whole tensors at a time (`execution`, `graph`). Equal terms are shared,
so most rewrites end there. Of the elements that are left, one of each form (`instances`) is brought into a normal
form (`reading`, `scalars`), and then enumerated (`enumeration`) or given to a solver (`solver`).
"""
