"""What skl2onnx asks of an estimator that it has no converter for.

It looks for these two methods by name, so nothing is registered, and neither library imports the
other.
"""

from collections.abc import Callable
from typing import Any

from eigenaxis.floats import FLOAT32, FLOAT64, Dtype
from eigenaxis.scoring import Scorer


class ConvertsToOnnx:
    """The graph follows the estimator's attributes as they stand, as `transform` does."""

    whiten: bool
    _scorer: Callable[..., Scorer]
    _require_fitted: Callable[..., None]

    def onnx_shape_calculator(self) -> Callable[[Any], None]:
        """For skl2onnx: a function that declares the type and shape of the scores."""
        self._require_fitted()
        return _declare_scores

    def onnx_converter(self) -> Callable[[Any, Any, Any], None]:
        """For skl2onnx: a function that adds this step to a pipeline's graph."""
        self._require_fitted()
        return _add_nodes


def _score_type(operator: Any) -> Dtype:
    from skl2onnx.common.data_types import DoubleTensorType

    return FLOAT64 if isinstance(operator.inputs[0].type, DoubleTensorType) else FLOAT32


def _declare_scores(operator: Any) -> None:
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
    from skl2onnx.common.utils import check_input_and_output_numbers

    check_input_and_output_numbers(operator, input_count_range=1, output_count_range=1)
    shape = [operator.inputs[0].get_first_dimension(), len(operator.raw_operator.components_)]
    kind = DoubleTensorType if _score_type(operator) == FLOAT64 else FloatTensorType
    operator.outputs[0].type = kind(shape)


def _add_nodes(scope: Any, operator: Any, container: Any) -> None:
    from onnx.numpy_helper import from_array

    from eigenaxis.serving.graph import scoring_graph

    estimator, prefix = operator.raw_operator, scope.get_unique_variable_name("eigenaxis") + "_"
    scorer, ends = estimator._scorer(estimator.whiten), (operator.inputs[0], operator.outputs[0])
    rows, scores = (end.full_name for end in ends)
    graph = scoring_graph(scorer, estimator.whiten, _score_type(operator), rows, scores, prefix)
    for name, array in graph.constants.items():
        tensor = from_array(array, name)
        container.add_initializer(name, tensor.data_type, array.shape, tensor)
    for node in graph.nodes:
        name = scope.get_unique_operator_name(node.operator)
        container.add_node(node.operator, node.inputs, node.output, name=name, **node.attributes)
