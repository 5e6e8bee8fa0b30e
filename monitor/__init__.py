"""f1mon: a streaming monitor for classifiers in production."""
