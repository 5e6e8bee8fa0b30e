"""The seam over confluent-kafka."""
