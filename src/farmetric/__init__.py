"""Feature AwaRe Metric learning finds which columns matter, and how they relate.

It learns a distance between rows in which each column has a weight, most of them zero. `FARM` and
`FARMCV` learn that distance from numbers, and `FARMMetric` from a raw table. `FARMClassifier` and
`FARMRegressor` predict with it, `FARMSelector` selects columns, `FARMAdapter` adapts embeddings for
search, and `FARMLinker` links records. Functions such as `explain`, `similar`, `evaluate` and
`save` take a fitted estimator.

The names listed in ``__all__`` and the module ``farmetric.plots`` are the public interface. They
load on first use, so that the command line starts without Numba or scikit-learn.

To read the source, start with `farmetric.estimators`. The paper's method is in
`farmetric.metric.triplets`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from farmetric._core.notes import TableWarning as TableWarning
    from farmetric.apps.report import write_report as write_report
    from farmetric.data.files import read_table as read_table
    from farmetric.estimators.adapter import FARMAdapter as FARMAdapter
    from farmetric.estimators.classifier import FARMClassifier as FARMClassifier
    from farmetric.estimators.compact import CompactModel as CompactModel
    from farmetric.estimators.farm import FARM as FARM
    from farmetric.estimators.farm_cv import FARMCV as FARMCV
    from farmetric.estimators.linker import FARMLinker as FARMLinker
    from farmetric.estimators.metric import FARMMetric as FARMMetric
    from farmetric.estimators.questions.functions import counterfactuals as counterfactuals
    from farmetric.estimators.questions.functions import explain as explain
    from farmetric.estimators.questions.functions import similar as similar
    from farmetric.estimators.questions.functions import suspects as suspects
    from farmetric.estimators.questions.relations import relations as relations
    from farmetric.estimators.questions.segments import Segments as Segments
    from farmetric.estimators.questions.segments import segments as segments
    from farmetric.estimators.regressor import FARMRegressor as FARMRegressor
    from farmetric.estimators.selector import FARMSelector as FARMSelector
    from farmetric.exports.compacting import compact as compact
    from farmetric.exports.writing import export as export
    from farmetric.metric.triplets.losses import Loss as Loss
    from farmetric.metric.triplets.losses import SmoothHinge as SmoothHinge
    from farmetric.metric.triplets.penalties import Penalty as Penalty
    from farmetric.questions.explain.explanation import Explanation as Explanation
    from farmetric.scoring.assessment import assess as assess
    from farmetric.scoring.evaluation import evaluate as evaluate
    from farmetric.scoring.scored import Evaluation as Evaluation
    from farmetric.scoring.search import SearchEvaluation as SearchEvaluation
    from farmetric.storage.model_file import load as load
    from farmetric.storage.model_file import save as save

__version__ = "0.4.0"

# The module that defines each public name.
_MODULE_OF = {
    "CompactModel": "estimators.compact",
    "Evaluation": "scoring.scored",
    "Explanation": "questions.explain.explanation",
    "FARM": "estimators.farm",
    "FARMAdapter": "estimators.adapter",
    "FARMCV": "estimators.farm_cv",
    "FARMClassifier": "estimators.classifier",
    "FARMLinker": "estimators.linker",
    "FARMMetric": "estimators.metric",
    "FARMRegressor": "estimators.regressor",
    "FARMSelector": "estimators.selector",
    "Loss": "metric.triplets.losses",
    "Penalty": "metric.triplets.penalties",
    "SearchEvaluation": "scoring.search",
    "Segments": "estimators.questions.segments",
    "SmoothHinge": "metric.triplets.losses",
    "TableWarning": "_core.notes",
    "assess": "scoring.assessment",
    "compact": "exports.compacting",
    "counterfactuals": "estimators.questions.functions",
    "evaluate": "scoring.evaluation",
    "explain": "estimators.questions.functions",
    "export": "exports.writing",
    "load": "storage.model_file",
    "read_table": "data.files",
    "relations": "estimators.questions.relations",
    "save": "storage.model_file",
    "segments": "estimators.questions.segments",
    "similar": "estimators.questions.functions",
    "suspects": "estimators.questions.functions",
    "write_report": "apps.report",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    """Import a public name on its first use."""
    if name == "plots":
        return import_module("farmetric.plots")
    if name in _MODULE_OF:
        return getattr(import_module(f"farmetric.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'farmetric' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plots"]
