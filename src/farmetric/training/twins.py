"""What a stored twin is worth, measured on the held-out rows that have one."""

from dataclasses import replace

import numpy as np

from farmetric.model.index import Index
from farmetric.model.twins import Twins
from farmetric.search.threads import Threads, blocks
from farmetric.training.study import Study
from farmetric.training.validation import Validation

_PRIORS = np.geomspace(0.03, 30, 13)
# Fewer rows with a twin say too little.
_FEWEST = 10


def fit_twins(study: Study, validation: Validation, pool: Threads) -> Twins | None:
    """None if twins add nothing to the parts, which see them as neighbours too.

    A new row's twin can be a repeat of it, or equal by chance, so each held-out row is scored with
    its own repeats and without. Where rows recur by nature, many have come only once so far. A join
    leaves none such, and brings no repeats to new rows. So that share weighs the first case.
    """
    examples, counts, families = validation.examples, study.counts[study.rows], study.families
    members = np.bincount(families, counts)[families]
    lone, twins = np.sum(members == 1) / counts.sum(), Twins(1.0, counts)
    if study.dependence.times is not None or not lone or counts.sum() * (1 - lone) < _FEWEST:
        return None
    everyone, losses, total = np.arange(len(counts)), np.zeros(len(_PRIORS) + 1), 0
    for model in validation.models:
        stored = replace(model.stored, index=Index(model.stored.index.points, everyone))
        count, held_out = model.neighbours.n_neighbors, model.fold.held_out
        size = stored.block_rows(examples.rows, count, examples.effort)
        # A row that stands for several finds itself, as each of its copies would.
        for finds_itself, rows in (False, held_out), (True, held_out[counts[held_out] > 1]):
            for own in (rows[cut] for cut in blocks(len(rows), size) if len(rows)):
                asked = stored.query(
                    examples.rows.take(own), count, pool, None if finds_itself else own
                )
                found = twins.found(asked) - (asked.neighbours == own[:, None])
                if not (some := found.any(axis=1)).any():
                    continue
                own, found, near = own[some], found[some].clip(0), asked.neighbours[some]
                asked = replace(
                    asked,
                    rows=asked.rows.take(some),
                    points=asked.points[some],
                    distances=asked.distances[some],
                    neighbours=near,
                )
                truth = examples.target.take(own)
                base = validation.stack.predict([asked.ask(x) for x in model.parts], truth, None)
                cases = [(found, lone * counts[own] * (finds_itself | (counts[own] == 1)))]
                if not finds_itself:
                    cases.append(
                        (found * (families[near] != families[own, None]), np.ones(len(own)))
                    )
                for evidence, weights in cases:
                    updated = [
                        replace(twins, prior=x).update(base, examples.target, near, evidence)
                        for x in _PRIORS
                    ]
                    losses += [truth.losses(each) @ weights for each in (*updated, base)]
                total += len(own)
    best = int(losses.argmin())
    return (
        Twins(float(_PRIORS[best]), study.counts)
        if total >= _FEWEST and best < len(_PRIORS)
        else None
    )
