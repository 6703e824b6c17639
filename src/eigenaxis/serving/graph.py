"""A model's scores as ONNX operators, for a file of their own or a part of a pipeline's."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from eigenaxis.errors import EigenaxisError, import_extra
from eigenaxis.files.atomic import PathLike, replacing
from eigenaxis.floats import EPS32, FLOAT32, FLOAT64, Dtype, Floats
from eigenaxis.preprocessing import MeanFiller, Preprocessing
from eigenaxis.scoring import Scorer
from eigenaxis.serving.affine import nonlinear_options

# Old enough for any runtime in use. Left unsaid, they would be the newest that onnx knows.
_OPSET, _IR_VERSION = 13, 7
_MAX_BYTES = 2**31 - 2**24
ELEMENT_TYPES = {FLOAT32: 1, FLOAT64: 11}
"""As ONNX numbers them."""


class Node(NamedTuple):
    """One operator."""

    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


@dataclass
class Graph:
    """Operators in the order in which they run, and their constants."""

    prefix: str = ""
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, Floats] = field(default_factory=dict)

    def add(self, operator: str, *inputs: str | Floats, **attributes: Any) -> str:
        """Apply an operator to named values and to arrays. Returns its result's name."""
        output = f"{self.prefix}{operator}{len(self.nodes)}"
        names = [x if isinstance(x, str) else f"{output}_{at}" for at, x in enumerate(inputs)]
        pairs = zip(names, inputs, strict=True)
        self.constants |= {name: x for name, x in pairs if not isinstance(x, str)}
        self.nodes.append(Node(operator, names, output, attributes))
        return output


def scoring_graph(
    scorer: Scorer, whiten: bool, dtype: Dtype, rows: str, scores: str, prefix: str = ""
) -> Graph:
    """From the value named `rows` to one named `scores`, which has this dtype.

    As in `transform`, the mean comes off before the product, and float32 is used only if it is
    enough.
    """
    fitted, projection, graph = scorer.preprocessing, scorer.projection(whiten), Graph(prefix)
    is_single = dtype == FLOAT32 and projection.suits_float32 and not nonlinear_options(fitted)
    working = FLOAT32 if is_single else FLOAT64
    values = graph.add("Cast", rows, to=ELEMENT_TYPES[working])
    present = np.delete(np.arange(len(fitted.std), dtype=np.int64), fitted.empty_columns)
    used = present[fitted.is_analysed[present]]
    values = _prepared(graph, values, fitted, present, used)
    centre, matrix = fitted.centre.for_shifting(working, True), projection.matrix[used]
    values = graph.add("Sub", values, centre.origin[used].astype(working))
    if isinstance(scorer.filler, MeanFiller):
        means = centre.offset if fitted.uncentred_mean is None else fitted.uncentred_mean
        values = _filled(graph, values, means[used].astype(working))
    values = graph.add("MatMul", values, matrix.astype(working))
    values = graph.add("Sub", values, (centre.offset[used] @ matrix).astype(working))
    graph.nodes.append(Node("Cast", [values], scores, {"to": ELEMENT_TYPES[dtype]}))
    return graph


def _prepared(graph: Graph, rows: str, fitted: Preprocessing, present: Floats, used: Floats) -> str:
    """The columns that are used, after `Preprocessing.steps`. Totals are of all those present."""

    def columns(positions: Floats) -> str:
        is_all = len(positions) == len(fitted.std)
        return rows if is_all else graph.add("Gather", rows, positions, axis=1)

    values = columns(used)
    if fitted.row_total is not None:
        known = _filled(graph, columns(present), np.zeros(1))
        totals = graph.add("MatMul", known, np.ones((len(present), 1)))
        values = graph.add("Mul", values, graph.add("Div", np.array([fitted.row_total]), totals))
    if fitted.log1p:
        return _log1p(graph, values)
    return graph.add("Log", values) if fitted.log else values


def _filled(graph: Graph, values: str, fills: Floats) -> str:
    return graph.add("Where", graph.add("IsNaN", values), fills, values)


def _log1p(graph: Graph, values: str) -> str:
    """ONNX has only log, so what rounding adds to 1 + x is taken off again."""
    sums = graph.add("Add", values, np.ones(1))
    added = graph.add("Sub", graph.add("Sub", sums, np.ones(1)), values)
    return graph.add("Sub", graph.add("Log", sums), graph.add("Div", added, sums))


def write_onnx(scorer: Scorer, whiten: bool, path: PathLike, dtype: DTypeLike | None) -> None:
    """The file of `Model.to_onnx`."""
    onnx = import_extra("onnx", "onnx")
    dtype = _fitted_type(scorer.preprocessing) if dtype is None else _checked_type(dtype)
    graph, make = scoring_graph(scorer, whiten, dtype, "rows", "scores"), onnx.helper
    if (size := sum(array.nbytes for array in graph.constants.values())) > _MAX_BYTES:
        raise EigenaxisError("serving.too_large", size=size / 1e9)
    (count, width), element = scorer.components.shape, ELEMENT_TYPES[dtype]
    body = make.make_graph(
        [make.make_node(n.operator, n.inputs, [n.output], **n.attributes) for n in graph.nodes],
        "eigenaxis",
        [make.make_tensor_value_info("rows", element, ["n", width])],
        [make.make_tensor_value_info("scores", element, ["n", count])],
        [onnx.numpy_helper.from_array(array, name) for name, array in graph.constants.items()],
    )
    versions = {"opset_imports": [make.make_opsetid("", _OPSET)], "ir_version": _IR_VERSION}
    model = make.make_model(body, producer_name="eigenaxis", **versions)
    if scorer.schema.names:
        make.set_model_props(model, {"columns": json.dumps(scorer.schema.names)})
    with replacing(path) as file:
        file.write(model.SerializeToString())


def _fitted_type(fitted: Preprocessing) -> Dtype:
    """float32 if the fitted values were stored no more finely."""
    sizes = (np.abs(fitted.centre.point) + fitted.std) * (fitted.std > 0)
    return FLOAT32 if (fitted.resolution >= EPS32 / 2 * sizes).all() else FLOAT64


def _checked_type(dtype: Any) -> Dtype:
    for allowed in ELEMENT_TYPES:
        if dtype in (allowed.name, allowed.type):
            return allowed
    raise EigenaxisError("serving.bad_dtype", value=repr(dtype))
