"""This package learns a Mahalanobis distance between rows of numbers.

It knows nothing of tables, column types or files. Three learners suit three kinds of data:

- `triplets` is FARM, the method of Ye et al. (2016). It selects columns and relates them, from
  class labels, triplets or scored pairs. It suits many clean classes.
- `likelihood` maximises the marginal likelihood of a Gaussian process on the learned distance. It
  suits numeric targets and noisy classes.
- `adapter` learns a small linear correction to pretrained embeddings, for search by cosine.

`distance.Metric` is the fitted distance diag(w) M diag(w), as a model stores and applies it.

Throughout, an *input* is one column of the numeric matrix. One column of the user's table may be
encoded as several inputs, such as the indicators of a category. Those inputs form a *group*, and
share one weight in w, so that they are kept or dropped together.

Read `distance.py` first, and then `triplets/__init__.py`, which maps the paper to the code.
"""
