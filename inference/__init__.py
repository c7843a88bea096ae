"""Labelled tables, and inference over them: enumeration, sampling, sequential search and the recursion kernel."""
