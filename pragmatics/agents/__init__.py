"""Listeners and speakers."""
