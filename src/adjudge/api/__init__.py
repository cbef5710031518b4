"""One function for each command. The only layer that blocks on async code."""
