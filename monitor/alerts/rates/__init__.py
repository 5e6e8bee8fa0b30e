"""The test that most detectors are made of: has an error rate passed what is normal for it?

`tables` holds the state of every model's streams, `cusum` tests one minute, and `learning` learns
from it. A detector reaches its own streams through a `watch.Watch`.
"""
