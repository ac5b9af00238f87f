"""Each screen's data, in words and figures that are ready to show."""
