"""Fill in the review file from the true pairs of the made-up products, as a person would by eye."""

import pandas as pd

review = pd.read_csv("review.csv")
true_pairs = pd.MultiIndex.from_frame(pd.read_csv("true-pairs.csv"))
review["match"] = pd.MultiIndex.from_frame(review[["left", "right"]]).isin(true_pairs).astype(int)
review.to_csv("reviewed.csv", index=False)
