"""Scoring speakers, by models and by people."""
