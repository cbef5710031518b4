"""What verdicts and labels add up to."""
