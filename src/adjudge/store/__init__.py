"""The SQLite file that keeps answers, runs and labels."""
