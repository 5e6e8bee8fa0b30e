"""What people and Prometheus read: pure functions of one immutable snapshot."""
