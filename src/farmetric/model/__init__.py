"""A fitted model as frozen records of plain arrays. Nothing here imports scikit-learn."""
