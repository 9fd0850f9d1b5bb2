"""Counting calls: rates, drift and the log."""
