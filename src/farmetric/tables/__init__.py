"""From the columns of a raw table to the numeric inputs of a metric."""
