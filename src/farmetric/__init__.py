"""Feature AwaRe Metric learning."""
