"""Everything that touches the internals of Numba, LLVM or the process image."""
