"""What every function that asks a judge has in common."""
