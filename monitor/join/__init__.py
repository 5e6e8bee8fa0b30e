"""Late labels meet their predictions."""
