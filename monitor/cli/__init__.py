"""The f1mon command."""
