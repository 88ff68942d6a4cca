"""Portable mode for MindSpore."""
