"""Training one model for each partition, choosing how to meet its constraints, and saving the result."""
