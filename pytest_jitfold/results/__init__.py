"""Records, their store and the regression gate. Nothing here knows of Numba or pytest."""
