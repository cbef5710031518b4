"""The pages that the review app serves and the report holds. Whatever comes from a user or a judge stays text."""
