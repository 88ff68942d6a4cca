"""Measures how two arrays differ, a block at a time. It passes no judgement."""
