"""Ops and Estimator support."""
