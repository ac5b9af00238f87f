"""Questions to a fitted model, answered in frames: why, what is alike, how good."""
