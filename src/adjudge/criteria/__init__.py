"""Criteria ask typed questions and compute a verdict from the answers."""
