"""The figures of docs/figures.md, each beside its peer."""
