"""One small stack machine, shared by the claims about dispatch and about superinstructions.

Read `bytecode`, `verifier`, `semantics` and `process` in that order. `reference` is the same machine
in plain Python, and the oracle for every compiled variant.
"""
