"""The one tuning procedure: a candidate, then its penalty along the path, each with a vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from farmetric.arrays import Array
from farmetric.model.vote import NEIGHBOUR_COUNTS, Neighbours, Vote, choose_vote
from farmetric.search.threads import Threads
from farmetric.solvers.alternation import Solution
from farmetric.training.folds import MOST_ROWS, Fold, score_weights
from farmetric.training.trials import Candidate, Trial, in_parallel, run_fold
from farmetric.training.triplets import Training

# Multiples of the automatic penalty.
STRENGTHS = (0.3, *2.0 ** np.arange(8))
# A sparser model is the equal of the best if it trails by less than so many standard errors.
_EQUAL = 0.5

# A fold's score, from its held-out rows and their probabilities.
Scorer = Callable[[Array, Array], float]


@dataclass(frozen=True, eq=False)
class Step:
    """One penalty on all the folds."""

    strength: float
    trials: tuple[Trial, ...]
    neighbours: Neighbours
    vote: Vote
    # One score a held-out row, or one a fold. Higher is better.
    scores: Array


@dataclass(frozen=True, eq=False)
class Tuned:
    """What validation chose: a candidate by position, a step on its path, and a vote."""

    choice: int
    steps: tuple[Step, ...]
    best: int
    vote: Vote

    def refit(self, candidate: Candidate, pool: Threads) -> tuple[Training, Solution]:
        """At the chosen penalty, on all the rows.

        A cold start can end far from the model that was validated, so the path is retraced. An
        input that had to be sampled cannot afford that, and is steadier anyway.
        """
        first = 0 if len(candidate.codes) <= MOST_ROWS else self.best
        strengths = [step.strength for step in self.steps[first : self.best + 1]]
        found = list(candidate.path(strengths, pool))
        training, solution = found[-1]
        # A path that ends early, at one column, stands for the stronger penalties too.
        alpha = training.alpha(strengths[-1] / strengths[len(found) - 1])
        return replace(training, settings=replace(training.settings, weight_alpha=alpha)), solution

    def path(self, training: Training, groups: Array, n_columns: int) -> dict[str, Array]:
        """The public record of the path, with importances by column as means over the folds."""
        importances = np.zeros((len(self.steps), n_columns))
        sizes = np.zeros(len(self.steps))
        for row, step in enumerate(self.steps):
            for trial in step.trials:
                importances[row] += trial.metric.importances(groups, n_columns)
                sizes[row] += len(np.unique(groups[trial.metric.inputs]))
        n_folds = len(self.steps[0].trials)
        strengths = np.array([step.strength for step in self.steps])
        return {
            "weight_alpha": training.settings.weight_alpha * strengths / strengths[self.best],
            "score": np.array([step.scores.mean() for step in self.steps]),
            "n_features": sizes / n_folds,
            "importances": importances / n_folds,
            "chosen": np.arange(len(self.steps)) == self.best,
        }


@dataclass(frozen=True)
class Tuner:
    """Validation on given folds. ``done`` is called after each of ``n_tasks`` tasks."""

    folds: Sequence[Fold]
    n_jobs: int | None
    done: Callable[[], None]
    n_neighbors: int | str = "auto"
    scorer: Scorer | None = None

    def tune(self, candidates: Sequence[Candidate]) -> Tuned:
        """Choose among the candidates, and then the winner's penalty."""
        choice = self._choose(candidates) if len(candidates) > 1 else 0
        candidate = candidates[choice]
        searched = isinstance(candidate.recipe.weight_alpha, str)
        [steps] = self._paths([candidate], STRENGTHS if searched else [1.0])
        best = _sparsest_of_the_best(steps)
        truth = candidate.codes[np.concatenate([held_out for _, held_out in self.folds])]
        vote = steps[best].vote.calibrated(steps[best].neighbours, truth)
        if not isinstance(self.n_neighbors, str):
            vote = replace(vote, n_neighbors=self.n_neighbors)
        return Tuned(choice, tuple(steps), best, vote)

    def _choose(self, candidates: Sequence[Candidate]) -> int:
        """Encodings meet under the first recipe, and then the best one tries the other recipes.

        All meet at one penalty, since a path for each would cost more than all the rest.
        """
        scores: dict[int, float] = {}

        def leader_after(entrants: list[int]) -> int:
            paths = self._paths([candidates[i] for i in entrants], [1.0]) if entrants else []
            scores.update({i: p[0].scores.mean() for i, p in zip(entrants, paths, strict=True)})
            return max(scores, key=scores.__getitem__)

        recipe = candidates[0].recipe
        best = leader_after([i for i, each in enumerate(candidates) if each.recipe == recipe])
        alike = [i for i, each in enumerate(candidates) if each.rows is candidates[best].rows]
        return leader_after([i for i in alike if i != best])

    def _paths(
        self, candidates: Sequence[Candidate], strengths: Sequence[float]
    ) -> list[list[Step]]:
        count = max(NEIGHBOUR_COUNTS) if isinstance(self.n_neighbors, str) else self.n_neighbors
        count = min(count, *(len(train) for train, _ in self.folds))
        tasks = [(each, fold, strengths, count) for each in candidates for fold in self.folds]
        results = iter(in_parallel(run_fold, tasks, self.n_jobs, self.done))
        paths = []
        for candidate in candidates:
            by_fold = [next(results) for _ in self.folds]
            # A path that ended early stays at its last model.
            paths.append([
                self._step(candidate, strength, [path[min(i, len(path) - 1)] for path in by_fold])
                for i, strength in enumerate(strengths[: max(map(len, by_fold))])
            ])  # fmt: skip
        return paths

    def _step(self, candidate: Candidate, strength: float, trials: list[Trial]) -> Step:
        neighbours = Neighbours(
            np.vstack([trial.neighbours.distances for trial in trials]),
            np.vstack([trial.neighbours.codes for trial in trials]),
        )
        truth = candidate.codes[np.concatenate([held_out for _, held_out in self.folds])]
        weights = score_weights(candidate.codes, candidate.class_weights)[truth]
        vote, scores = choose_vote(
            neighbours, truth, weights / weights.mean(), candidate.class_weights, self.n_neighbors
        )
        if self.scorer is not None:
            smooth = vote.calibrated(neighbours, truth)
            scores = np.array([
                self.scorer(held_out, smooth.probabilities(trial.neighbours))
                for (_, held_out), trial in zip(self.folds, trials, strict=True)
            ])  # fmt: skip
            if not np.isfinite(scores).all():
                raise ValueError(
                    "scoring gave a value that is not finite. A fold may lack a class: use fewer "
                    "folds, or another score."
                )
        return Step(strength, tuple(trials), neighbours, vote, scores)


def _sparsest_of_the_best(steps: Sequence[Step]) -> int:
    leader = max(steps, key=lambda step: step.scores.mean()).scores
    equals = [
        index
        for index, step in enumerate(steps)
        if np.mean(leader - step.scores)
        <= _EQUAL * np.std(leader - step.scores) / len(leader) ** 0.5
    ]
    # Among equally sparse ones, more penalty buys nothing.
    sizes = [sum(len(trial.metric.inputs) for trial in step.trials) for step in steps]
    return min(equals, key=lambda index: (sizes[index], -steps[index].scores.mean()))
