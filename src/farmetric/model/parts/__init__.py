"""The parts that a model is stacked from. To add one, write its file and list it here."""

from farmetric.model.parts.base import Part
from farmetric.model.parts.effects import Effects
from farmetric.model.parts.neighbours import Neighbours
from farmetric.model.parts.spread import Spread
from farmetric.model.parts.trees import Trees
from farmetric.model.parts.trend import Trend
from farmetric.model.parts.vote import Vote

# By their tags in a model file, which never change. A fit learns each `Learner` among them.
PARTS: dict[str, type[Part]] = {
    "effects": Effects,
    "forecast": Trend,
    "neighbours": Neighbours,
    "spread": Spread,
    "trees": Trees,
    "vote": Vote,
}
