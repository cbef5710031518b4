"""Finding a judge's biases, and telling whether a new rubric is better."""
