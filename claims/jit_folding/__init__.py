"""The JitFoldProof article shows code that .NET's compiler removes before it reaches the machine.

Here the same claims are put to Numba, with the article's figures beside ours. Where stock Numba refutes
one, a claim marked as a model builds the mechanism from Numba's extension API and tests that instead. The
controls at the end check that the findings do not come from the measuring tool.
"""
