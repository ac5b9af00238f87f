"""Questions to a fitted model, answered in frames: why, what is alike, how good."""

from farmetric.analysis.assessment import assess
from farmetric.analysis.evaluation import Evaluation, evaluate
from farmetric.analysis.explanation import Explanation, explain
from farmetric.analysis.similarity import similar

__all__ = ["Evaluation", "Explanation", "assess", "evaluate", "explain", "similar"]
