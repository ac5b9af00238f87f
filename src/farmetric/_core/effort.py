"""An `Effort` says how much work a fit or an explanation does. Less is quicker and less accurate.

It is not a parameter for users, since the defaults are what the benchmarks measure. Each entry
point, which is an estimator or a job, has one as its attribute ``effort``, and passes it down.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    """The defaults are what users get. The tests use smaller ones."""

    folds: int = 5
    # A refit keeps every usable column, since the first fit has selected them.
    selects_columns: bool = True
    # Only the trees learn from all of a longer table. With 60 columns, twice the sample takes over
    # 1 GB. The metric takes a smaller one.
    training_rows: int = 50_000
    metric_rows: int = 25_000
    # Further folds are skipped once so many rows have an out-of-fold prediction.
    held_out_rows: int = 10_000
    # Of L-BFGS in each fit of the column effects. Those before the last only show the residuals.
    effects_steps: tuple[int, ...] = (15, 15, 40)
    effects_tol: float = 1e-4
    # Of Adam, each on one block of rows.
    metric_steps: int = 100
    adapter_steps: int = 60
    # On sentence embeddings, blocks of 768 rows take twice as long and add under .005 to MAP@R.
    adapter_block_rows: int = 512
    # Held-out rows that choose the kernel, and their predictions under all the kernels tried.
    tuning_rows: int = 1500
    tuning_predictions: int = 24_000
    boosting_rounds: int = 300
    # Predictions of shuffled rows, for all the importances together.
    importance_predictions: int = 8000
    # The points of `path_`, and the held-out rows that score each.
    path_steps: int = 5
    path_rows: int = 500
    # For one explained row: its predictions, and the most rows in its background.
    shapley_predictions: int = 2600
    shapley_background: int = 64
    # Mixtures of training rows whose answers teach a compact model, and the most trees it gets.
    mixtures: int = 100_000
    student_rounds: int = 600
    # Rows that `assess` learns from, and that it scores: an accuracy's standard error is then
    # at most 0.007.
    assessment_rows: int = 20_000
    scored_rows: int = 5000


class HasEffort:
    """An entry point has the default effort, unless another is assigned to it."""

    effort: Effort = Effort()
