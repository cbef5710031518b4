"""Arrays in, estimates out. Nothing here knows of cases, judges or files."""
