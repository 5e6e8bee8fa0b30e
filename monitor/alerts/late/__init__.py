"""Labels that come long after their predictions."""
