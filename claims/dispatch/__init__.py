"""An article compares two bytecode interpreters: one finds each opcode by a chain of compares, and the
other jumps from handler to handler. Here both are compiled from the same instruction semantics, beside
the jump table that the compiler makes of a chain when it is allowed to. Branches are counted in the
machine code that ran, and programs are verified beforehand, so no guard is among them.
"""
