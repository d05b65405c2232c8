"""Two articles describe the garbage collectors of .NET and V8: generations, regions and pauses.

These claims are about a model, not about .NET or V8: one small collector written in Numba, which really
moves and frees objects, and whose policies are run-time options. Counts are exact, while time ratios say
which way a policy pays in this model, not by how much it would in a production runtime.
"""
