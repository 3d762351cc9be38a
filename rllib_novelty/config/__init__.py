"""What users write: the keys of a trial, and experiments made of many trials."""
