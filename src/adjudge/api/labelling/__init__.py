"""What lies between a run and people's labels."""
