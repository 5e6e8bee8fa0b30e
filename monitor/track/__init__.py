"""Tallies to sliding windows and incidents, under the caps on every vocabulary."""
