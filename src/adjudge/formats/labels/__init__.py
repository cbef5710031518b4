"""People's labels and judges' ratings, in sheets and tables."""
