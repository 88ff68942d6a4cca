"""Estimator support."""
