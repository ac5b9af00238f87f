"""From rows and a target to a fitted record. The estimators only check input and call this."""
