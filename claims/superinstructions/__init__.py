"""An article sketches how a stack-machine interpreter can grow into a JIT compiler, by fusing hot
neighbouring opcodes into superinstructions. Here the interpreter counts its own heat, has Numba compile
routines while the program runs, installs them by rewriting one opcode, and takes them out again. Most
claims run a program that counts primes, and every variant is held to a plain Python interpreter.
"""
