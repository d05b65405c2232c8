"""Markdown, charts and terminal text, made from records alone."""
