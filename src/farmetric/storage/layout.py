"""This module lists the records and the fitted attributes that a model file holds.

A file names no module, so classes can move. A change to a record's fields, a fitted attribute or
a parameter of a released version needs a migration. That raises the format number, which tells
older versions why they cannot read the file.
"""

from typing import Any

from farmetric._core.arrays import Array, Floats
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_store import RowStore
from farmetric.data.tables import Encoding, Schema, StoredRows, encoders
from farmetric.data.tables import embedding_encoders as embedded
from farmetric.data.tables.categories import OneHot
from farmetric.data.tables.column_note import Clause, ColumnNote
from farmetric.data.tables.ngrams import NgramEmbedder
from farmetric.data.tables.norm_bounds import NormBounds
from farmetric.data.tables.notation import Notation
from farmetric.data.tables.numeric_inputs import NumericInputs
from farmetric.data.tables.sentences import SentenceEmbedder
from farmetric.data.tables.special_values import SpecialValueEncoder
from farmetric.data.tables.stored_rows import StoredColumn
from farmetric.distillation.features import Feature
from farmetric.distillation.forecast import ClassForecast, Horizon, NumberForecast
from farmetric.distillation.model import Compact, Fidelity, Ranges
from farmetric.distillation.student import Student
from farmetric.embeddings.model import Adaptation, Adapter
from farmetric.linkage.comparison.columns import ComparedColumn
from farmetric.linkage.comparison.views import View
from farmetric.linkage.decisions import Decisions
from farmetric.linkage.learning.classifier import PairClassifier
from farmetric.linkage.learning.distance import ViewDistance
from farmetric.linkage.learning.new_records import NewRecordScorer
from farmetric.linkage.learning.prior import Prior
from farmetric.linkage.model import Linker
from farmetric.linkage.records import StoredRecords
from farmetric.linkage.validation import HeldOutScores
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.losses import SmoothHinge
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor import model as fitted
from farmetric.predictor import provenance, shifts, targets
from farmetric.predictor.columns import record as columns
from farmetric.predictor.columns.directions import Direction
from farmetric.predictor.columns.profile import Profile
from farmetric.predictor.duplicates import DuplicateVote
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.parts.effects.part import Effects, Terms
from farmetric.predictor.parts.neighbours.kriging import Kernel
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.neighbours.vote import Vote
from farmetric.predictor.parts.trees.part import Trees
from farmetric.predictor.parts.trees.target_statistics import TargetStatistics
from farmetric.predictor.parts.trend.part import TimeAxis, Trend
from farmetric.predictor.targets.classes.stack import ClassStack
from farmetric.predictor.targets.numbers.spread import Spread
from farmetric.predictor.targets.numbers.stack import NumberStack
from farmetric.storage.migrations import format_2, format_3
from farmetric.storage.migrations.format_1 import OldEncoding
from farmetric.table_metric.model import HeldOutMap, Score, Stability, TableMetric

# The manifest names the application that wrote the file, and the number of its format.
APPLICATION = "farmetric"
FORMAT = 4

# By its tag in a file, each frozen dataclass that a file may hold. It is stored field by field,
# and checked against its annotations when it is loaded.
RECORDS: dict[str, type] = {
    "adaptation": Adaptation,
    "adapter": Adapter,
    "after_training": shifts.AfterTraining,
    "boolean_encoder": encoders.BooleanEncoder,
    "category_encoder": encoders.CategoryEncoder,
    "class_forecast": ClassForecast,
    "class_stack": ClassStack,
    "classes": targets.Classes,
    "clause": Clause,
    "coded_encoder": SpecialValueEncoder,
    "column_note": ColumnNote,
    "columns": columns.Columns,
    "compact": Compact,
    "coordinate_encoder": embedded.CoordinateEncoder,
    "training_log": provenance.TrainingLog,
    "date_encoder": encoders.DateEncoder,
    "dependence": provenance.Dependence,
    "direction": Direction,
    "duplicate_vote": DuplicateVote,
    "effects": Effects,
    "encoders": Encoding,
    "ensemble": Ensemble,
    "far_from_rows": shifts.FarFromRows,
    "feature": Feature,
    "fidelity": Fidelity,
    "fit_arguments": FitArguments,
    "forecast": Trend,
    "forest": Forest,
    "has_duplicate": shifts.HasDuplicate,
    "held_out_map": HeldOutMap,
    "horizon": Horizon,
    "inputs": NumericInputs,
    "kernel": Kernel,
    "lengths": NormBounds,
    "level_encoder": encoders.LevelEncoder,
    "link_classifier": PairClassifier,
    "link_column": ComparedColumn,
    "link_decisions": Decisions,
    "link_distance": ViewDistance,
    "link_prior": Prior,
    "link_records": StoredRecords,
    "link_scorer": NewRecordScorer,
    "link_scores": HeldOutScores,
    "link_view": View,
    "linker": Linker,
    "metric": Metric,
    "neighbours": Neighbours,
    "notation": Notation,
    "number_encoder": encoders.NumberEncoder,
    "number_forecast": NumberForecast,
    "number_stack": NumberStack,
    "numbers": targets.Numbers,
    "one_hot": OneHot,
    "out_of_fold": provenance.OutOfFold,
    "profile": Profile,
    "ranges": Ranges,
    "rank_encoder": encoders.RankEncoder,
    "row_store": RowStore,
    "schema": Schema,
    "score": Score,
    "selection": columns.Selection,
    "sentences": SentenceEmbedder,
    "shift": shifts.Shift,
    "smooth_hinge": SmoothHinge,
    "sparse_encoder": encoders.SparseEncoder,
    "predictor": fitted.Model,
    "spread": Spread,
    "stability": Stability,
    "stored_column": StoredColumn,
    "stored_rows": StoredRows,
    "student": Student,
    "table_metric": TableMetric,
    "target_statistics": TargetStatistics,
    "terms": Terms,
    "text_encoder": embedded.TextEncoder,
    "time_axis": TimeAxis,
    "trees": Trees,
    "unseen_value": shifts.UnseenValue,
    "vector_encoder": embedded.VectorEncoder,
    "vote": Vote,
    "words": NgramEmbedder,
    # Only older formats have these.
    "blend": format_2.OldBlend,
    "encoding": OldEncoding,
    "estimates": format_2.OldEstimates,
    "model": format_2.OldModel,
    "old_class_stack": format_3.OldClassStack,
    "old_ensemble": format_3.OldEnsemble,
    "old_number_stack": format_3.OldNumberStack,
    "old_stacked_model": format_3.OldStackedModel,
    "old_training_log": format_3.OldLog,
    "probabilities": format_2.OldProbabilities,
    "trend": format_3.OldTrend,
}

# `FARM` and `FARMCV` have these attributes in place of one record.
_LINEAR_ATTRIBUTES = {
    "n_features_in_": int,
    "feature_names_in_": Array | None,
    "_metric": Metric,
    "weight_alpha_": float,
    "metric_alpha_": float,
    "shrinkage_": float,
    "history_": Floats,
    "n_iter_": int,
}
# By estimator, its fitted attributes and their types. A file has the names without the underscores
# at either end.
ESTIMATORS: dict[str, dict[str, Any]] = {
    "CompactModel": {"_record": Compact},
    "FARM": _LINEAR_ATTRIBUTES,
    "FARMAdapter": {"_record": Adapter},
    "FARMCV": _LINEAR_ATTRIBUTES | {"path_": dict[str, Array]},
    "FARMClassifier": {"_record": fitted.Model},
    "FARMLinker": {"_record": Linker},
    "FARMMetric": {"_record": TableMetric},
    "FARMRegressor": {"_record": fitted.Model},
    "FARMSelector": {"_record": columns.Selection},
}
