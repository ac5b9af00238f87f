"""The neighbours predict a row from its nearest stored rows under the learned metric.

Their weights come from ordinary kriging, which is a Gaussian process fitted to just those rows.
Each neighbour's target can also be adjusted by how its column effects differ from the row's.

Read `part` first, and then `kriging`, which computes the weights. Its inner loops exist twice:
compiled in `kriging_kernels`, and in NumPy in `kriging_plain`, for a process that predicts too few
rows to wait for Numba.

`learner` learns the metric on each fold. It averages metrics with `mean_metric`, and tunes the
kernel with `kernel_search`. `vote` is the simpler distance-weighted k-NN, for baselines and for old
model files.
"""
