"""How the components of two models relate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigenaxis.analysis.loadings import require_model
from eigenaxis.display import Displayed, ResultTable, TableColumn
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.names import component_names
from eigenaxis.orientation import components_like, match
from eigenaxis.wording import say


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """What `compare` finds. Each array has k entries: as many as the smaller model has components.

    Attributes:
        order: For each of the first model's leading components, the position of its match in the
            second. So ``b.components[order] * signs[:, None]`` is near ``a.components``.
        cosines: Between the matched components, from 0 to 1.
        signs: 1 where a match points the same way, and −1 where it points the other.
        angles: The principal angles between the two subspaces, in radians, largest first. They stay
            small where components only swap or mix with one another.
    """

    order: NDArray[np.intp]
    cosines: Floats
    signs: Floats
    angles: Floats

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """Each component with its match, and the largest angle."""
        names = component_names(int(self.order.max()) + 1)
        matches = [
            f"{'−' * (s < 0)}{names[at]}"
            for at, s in zip(self.order, self.signs.tolist(), strict=True)
        ]
        columns = [
            TableColumn(say("orienting.first", lang), names[: len(self.order)], "text"),
            TableColumn(say("orienting.second", lang), matches, "text"),
            TableColumn(say("orienting.cosine", lang), self.cosines),
        ]
        angle = say("orienting.largest_angle", lang, degrees=np.degrees(self.angles[0]))
        return [ResultTable("", columns, [angle])]


def compare(a: Model, b: Model) -> Comparison:
    """Match the components of two models one to one, and measure how far apart they are.

    Components are compared as they are stored, each in its own model's analysed units.

    Args:
        a: The model whose order the result follows.
        b: One with the same columns. Named columns may be in any order.

    Returns:
        A `Comparison`, with `order`, `cosines`, `signs` and `angles`.

    Raises:
        EigenaxisError: If the models have different columns.

    >>> import eigenaxis as ea
    >>> rows = np.array([[2, 0], [-2, 0], [0, 1], [0, -1]])
    >>> compare(ea.fit(rows), ea.fit(rows * [1, 3])).order.tolist()
    [1, 0]
    """
    from scipy.linalg import subspace_angles

    require_model(a, "compare")
    require_model(b, "compare")
    others = components_like(b, a)
    _, order, cosines = match(a.components[: len(others)], others)
    angles = subspace_angles(a.components.T, others.T)
    return Comparison(order, np.abs(cosines).clip(0, 1), np.copysign(1.0, cosines), angles)
