"""Baselines, sequential detectors, incidents and their explanations."""
