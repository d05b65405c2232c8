"""The tool's own speed and error rates, beside its peers. `python -m benchmarks [NAME ...]` runs them."""
