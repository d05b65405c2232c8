"""A small garbage collector over flat arrays, whose policies are run-time options.

Read it from the bottom up:

- `policy`, `heap`, `objects`, `bitmaps`: what is stored where.
- `pages`, `sweeping`: memory for objects that have left the young generation.
- `barrier`, `remembered`, `tracing`: how pointers are noted and followed.
- `young`, `marking`, `compaction`, `counting`, `scopes`, `buffers`: one way of reclaiming memory each.
- `collection`, `threads`: when those run, and on which thread.
- `mutator`: what a program calls. `census` looks at a heap from Python.
"""
