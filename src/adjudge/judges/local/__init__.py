"""The embedded judge: a classifier that runs on this machine."""
