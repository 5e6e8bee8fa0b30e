"""Reading from and writing to Kafka, with either client library."""
