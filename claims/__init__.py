"""Claims from articles about runtimes, judged on Numba-compiled subjects."""
