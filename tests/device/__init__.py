"""Tests of a device beside the CPU. ``pytest tests/device`` runs them, and so does ``tests/test_devices.py``."""
