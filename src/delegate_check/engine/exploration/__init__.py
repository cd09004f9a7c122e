"""`explore`: generated scenarios, run in batches, with each distinct failure shrunk to a file."""
