"""Judges the histories of two runs: at which step do they part, and why?"""
