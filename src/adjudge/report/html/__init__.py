"""The pages of the review app and the report. Whatever comes from a user or a judge stays text."""
