"""f1mon: a streaming monitor for classifiers in production.

`Monitor`, `Rejection` and `Settings` are the Python API. All else may change between releases.
"""

from monitor.api import Monitor, Rejection
from monitor.settings import Settings

__all__ = ["Monitor", "Rejection", "Settings"]
