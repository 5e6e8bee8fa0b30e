"""Additive integer counts: their keys, their time buckets and the tally that carries them."""
