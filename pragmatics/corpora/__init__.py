"""Corpora of described referents."""
