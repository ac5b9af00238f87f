"""The parts that a model is stacked from. To add one, write its file and list it here."""

from farmetric.predictor.parts.base import Part
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.neighbours.vote import Vote
from farmetric.predictor.parts.spread import Spread
from farmetric.predictor.parts.trees.part import Trees
from farmetric.predictor.parts.trend import Trend

# By their tags in a model file, which never change. A fit learns each `Learner` among them.
PARTS: dict[str, type[Part]] = {
    "effects": Effects,
    "forecast": Trend,
    "neighbours": Neighbours,
    "spread": Spread,
    "trees": Trees,
    "vote": Vote,
}
