"""`f1mon count`: a share of the input in, tallies out."""
