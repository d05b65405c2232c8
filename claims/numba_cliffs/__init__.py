"""Nineteen ways in which reasonable Numba code turns out slow or leaks memory.

Each claim is what a user would expect of the natural spelling, and is put to that spelling and to a
rewrite that gives the same answer. The rewrite has to pass, so "refuted" means that the cliff is there. Where
environments disagree, a Numba release added or removed it.
"""
