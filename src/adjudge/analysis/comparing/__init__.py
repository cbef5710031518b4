"""Runs side by side: what changed, whether a gate's rules hold, and which system wins."""
