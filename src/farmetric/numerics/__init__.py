"""This package holds the numerical building blocks. They work on arrays and know nothing of tables.

Two modules decide how everything else runs. `threads` splits work into blocks of rows and maps
them over a thread pool, so that the number of threads never changes a result. `jit` compiles the
serial Numba kernels that run on that pool. For coarser tasks, such as folds, `parallel` goes
through joblib instead, so that the caller can send them to a cluster.

There are three optimisers: `fista` for a smooth loss with a non-smooth penalty, `lbfgs` for a
smooth objective, and `adam` for a loss that is estimated from mini-batches.

The rest is statistics and linear algebra. `links` has the link functions of generalised linear
models, `input_formulas` the robust scaling of numeric columns, `design_effect` the effective size
of a clustered sample, and `cholesky` a fast inverse Cholesky factor. `significance` tests a paired
difference, and `interactions` the products of columns. `trees` trains and evaluates
gradient-boosted trees.

Read `threads` first: its `ThreadPool` is the ``pool`` that functions throughout farmetric take.
"""
