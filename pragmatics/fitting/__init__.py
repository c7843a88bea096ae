"""Fitting agents to people's responses, and comparing models."""
