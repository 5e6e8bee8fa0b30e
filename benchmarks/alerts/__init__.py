"""False pages and delays of the shipped detectors, on simulated traffic and real logs."""
