"""What any part needs and that knows nothing of GPUs: errors, reading documents, text and threads."""
