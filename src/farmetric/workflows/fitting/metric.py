"""Fit the paper's metric to a file, from its target or from comparisons of its rows."""

from dataclasses import asdict, dataclass

import farmetric
from farmetric._core.errors import Option, UsageError
from farmetric.workflows.fitting.base import FitJob, FitResult
from farmetric.workflows.fitting.cluster_metric import fit_on_cluster
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.comparisons import read_pairs, read_triplets
from farmetric.workflows.reading.training_table import read_training_table


@dataclass(frozen=True, kw_only=True)
class MetricJob(FitJob):
    """This job fits a `FARMMetric`, or on a cluster a plain `FARM`.

    Attributes
    ----------
    triplets, pairs : str or None
        In place of a target, a file of comparisons between rows.
    tune, variant, penalty, resamples
        The estimator's ``tune``, ``variant``, ``metric_penalty`` and ``n_resamples``.
    scheduler : str or None
        The address of a Dask cluster, which learns from the numeric columns of a Parquet table.
    """

    triplets: str | None = None
    pairs: str | None = None
    tune: bool = False
    variant: str = "combined"
    penalty: str = "frobenius"
    resamples: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        supervision = (self.file.target, self.triplets, self.pairs)
        if sum(source is not None for source in supervision) != 1:
            raise UsageError(
                "Give one of ",
                Option("target", "COLUMN"),
                ", ",
                Option("triplets", "FILE"),
                " and ",
                Option("pairs", "FILE"),
                ".",
            )
        if self.file.target is None and self.file.task is not None:
            raise UsageError(
                Option("task"), " describes a target, and there is none. Leave it out."
            )
        if self.scheduler is not None:
            self._refuse_local_options()

    def run(self, listener: Listener) -> FitResult:
        """Fit the metric."""
        if self.scheduler is not None:
            plain = farmetric.FARM(
                metric_penalty=self.penalty,
                variant=self.variant,
                random_state=self.seed,
                verbose="auto",
            )
            return fit_on_cluster(self.with_effort(plain), self.file, self.scheduler, listener)

        table = read_training_table(self.file, listener, self.triplets or self.pairs)
        model = farmetric.FARMMetric(
            tune=self.tune,
            metric_penalty=self.penalty,
            variant=self.variant,
            n_resamples=self.resamples,
            task=table.task,
            **self.common_parameters(table),
        )
        model = self.with_effort(model)
        X = table.X
        arguments = {"groups": table.roles.get("group"), "carry": table.carried(self.file)}
        listener.on_status(f"Learning from {len(X):,} rows")
        if self.triplets is not None:
            triplets = read_triplets(self.triplets, X.index)
            table.notes.append(triplets.note)
            listener.note(triplets.note)
            model.fit_triplets(X, triplets.positions, **arguments)
        elif self.pairs is not None:
            pairs = read_pairs(self.pairs, X.index)
            table.notes.append(pairs.note)
            listener.note(pairs.note)
            model.fit_pairs(X, pairs.positions, pairs.scores, **arguments)
        else:
            model.fit(X, table.y, **arguments)
        table.adopt_id(model, listener)
        return FitResult(model, table.facts, table.notes)

    def _refuse_local_options(self) -> None:
        """Raise a `UsageError` for an option that a plain `FARM` on a cluster cannot honour."""
        local_options = {
            "triplets": self.triplets,
            "pairs": self.pairs,
            "tune": self.tune or None,
            "resamples": self.resamples,
            "max_features": self.max_features,
            "text_encoder": self.text_encoder,
            "text_prefix": self.text_prefix,
            "task": self.file.task,
            "kind": self.file.kind or None,
            "special": self.file.special or None,
            "carry": self.file.carry or None,
            **self.file.roles,
            **asdict(self.file.reading),
        }
        for name, value in local_options.items():
            if value is not None:
                raise UsageError(
                    Option(name),
                    " does not go with ",
                    Option("scheduler"),
                    ", which learns a plain metric from classes and columns of numbers. "
                    "Leave one of them out.",
                )
