"""Feature AwaRe Metric learning: which columns matter, and how they relate.

The names listed in ``__all__`` and the module ``farmetric.plots`` are the public interface. They
load on first use, so that the command line starts without Numba or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from farmetric.analysis.assessment import assess as assess
    from farmetric.analysis.evaluation import evaluate as evaluate
    from farmetric.analysis.questions import counterfactuals as counterfactuals
    from farmetric.analysis.questions import explain as explain
    from farmetric.analysis.questions import similar as similar
    from farmetric.analysis.questions import suspects as suspects
    from farmetric.analysis.relations import relations as relations
    from farmetric.analysis.scored import Evaluation as Evaluation
    from farmetric.analysis.segments import Segments as Segments
    from farmetric.analysis.segments import segments as segments
    from farmetric.answers.explanation import Explanation as Explanation
    from farmetric.estimators.adapter import FARMAdapter as FARMAdapter
    from farmetric.estimators.classifier import FARMClassifier as FARMClassifier
    from farmetric.estimators.compact import CompactModel as CompactModel
    from farmetric.estimators.farm import FARM as FARM
    from farmetric.estimators.farm_cv import FARMCV as FARMCV
    from farmetric.estimators.metric import FARMMetric as FARMMetric
    from farmetric.estimators.regressor import FARMRegressor as FARMRegressor
    from farmetric.estimators.selector import FARMSelector as FARMSelector
    from farmetric.exports import compact as compact
    from farmetric.exports import export as export
    from farmetric.files import read_table as read_table
    from farmetric.notes import TableWarning as TableWarning
    from farmetric.objective.losses import Loss as Loss
    from farmetric.objective.losses import SmoothHinge as SmoothHinge
    from farmetric.objective.penalties import Penalty as Penalty
    from farmetric.report import write_report as write_report
    from farmetric.storage.model_file import load as load
    from farmetric.storage.model_file import save as save

__version__ = "0.3.0"

_HOMES = {
    "CompactModel": "estimators.compact",
    "Evaluation": "analysis.scored",
    "Explanation": "answers.explanation",
    "FARM": "estimators.farm",
    "FARMAdapter": "estimators.adapter",
    "FARMCV": "estimators.farm_cv",
    "FARMClassifier": "estimators.classifier",
    "FARMMetric": "estimators.metric",
    "FARMRegressor": "estimators.regressor",
    "FARMSelector": "estimators.selector",
    "Loss": "objective.losses",
    "Penalty": "objective.penalties",
    "Segments": "analysis.segments",
    "SmoothHinge": "objective.losses",
    "TableWarning": "notes",
    "assess": "analysis.assessment",
    "compact": "exports",
    "counterfactuals": "analysis.questions",
    "evaluate": "analysis.evaluation",
    "explain": "analysis.questions",
    "export": "exports",
    "load": "storage.model_file",
    "read_table": "files",
    "relations": "analysis.relations",
    "save": "storage.model_file",
    "segments": "analysis.segments",
    "similar": "analysis.questions",
    "suspects": "analysis.questions",
    "write_report": "report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("farmetric.plots")
    if name in _HOMES:
        return getattr(import_module(f"farmetric.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'farmetric' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plots"]
