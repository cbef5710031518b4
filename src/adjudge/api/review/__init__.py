"""What the pages of the review app and of the report show."""
