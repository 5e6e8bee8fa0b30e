"""The seam over kafka-python."""
