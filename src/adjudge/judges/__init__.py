"""Judges answer typed questions."""
