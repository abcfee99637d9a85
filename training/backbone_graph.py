"""DINOv2-small as an ONNX graph without weights.

Its initializers are external, and named as in the published safetensors file. The product supplies
them when it opens a session, so the wheel holds no copy.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAYER_COUNT, HEAD_COUNT, WIDTH = 12, 6, 384
PATCH_SIZE, POSITION_GRID = 14, 37
POSITION_RANK = 8


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str, **attributes: object) -> str:
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_constant(self, *values: int) -> str:
        return self.add_node("Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    def add_weight(self, name: str, *shape: int) -> str:
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="model.safetensors")
        self.initializers.append(tensor)
        return name

    def add_linear(self, inputs: str, name: str, output_count: int, input_count: int) -> str:
        weight = self.add_node(
            "Transpose", self.add_weight(f"{name}.weight", output_count, input_count)
        )
        product = self.add_node("MatMul", inputs, weight)
        return self.add_node("Add", product, self.add_weight(f"{name}.bias", output_count))

    def add_norm(self, inputs: str, name: str) -> str:
        parameters = (self.add_weight(f"{name}.{part}", WIDTH) for part in ("weight", "bias"))
        return self.add_node("LayerNormalization", inputs, *parameters, epsilon=1e-6)

    def add_residual(self, tokens: str, update: str, name: str) -> str:
        scaled = self.add_node("Mul", update, self.add_weight(f"{name}.lambda1", WIDTH))
        return self.add_node("Add", tokens, scaled)


def add_embeddings(graph: GraphBuilder) -> tuple[str, str]:
    """Return the tokens, and the shape of the patch grid as (1, WIDTH, rows, columns)."""
    node, constant = graph.add_node, graph.add_constant
    name = "embeddings.patch_embeddings.projection"
    weight = graph.add_weight(f"{name}.weight", WIDTH, 3, PATCH_SIZE, PATCH_SIZE)
    bias = graph.add_weight(f"{name}.bias", WIDTH)
    patches = node("Conv", "input0", weight, bias, strides=[PATCH_SIZE] * 2)
    positions = graph.add_weight("embeddings.position_embeddings", 1, 1 + POSITION_GRID**2, WIDTH)
    first, grid = (
        node("Slice", positions, constant(start), constant(stop), constant(1))
        for start, stop in ((0, 1), (1, 1 + POSITION_GRID**2))
    )
    grid = node("Transpose", grid, perm=[0, 2, 1])
    grid = node("Reshape", grid, constant(1, WIDTH, POSITION_GRID, POSITION_GRID))
    shape = node("Shape", patches)
    patches = node("Add", patches, node("Resize", grid, "", "", shape, mode="cubic"))
    tokens = node("Transpose", node("Reshape", patches, constant(1, WIDTH, -1)), perm=[0, 2, 1])
    first = node("Add", first, graph.add_weight("embeddings.cls_token", 1, 1, WIDTH))
    return node("Concat", first, tokens, axis=1), shape


def add_layer(graph: GraphBuilder, tokens: str, name: str) -> str:
    normalized = graph.add_norm(tokens, f"{name}.norm1")
    projections = (
        graph.add_linear(normalized, f"{name}.attention.attention.{part}", WIDTH, WIDTH)
        for part in ("query", "key", "value")
    )
    attended = graph.add_node(
        "MultiHeadAttention", *projections, num_heads=HEAD_COUNT, domain="com.microsoft"
    )
    update = graph.add_linear(attended, f"{name}.attention.output.dense", WIDTH, WIDTH)
    tokens = graph.add_residual(tokens, update, f"{name}.layer_scale1")
    normalized = graph.add_norm(tokens, f"{name}.norm2")
    hidden = graph.add_linear(normalized, f"{name}.mlp.fc1", 4 * WIDTH, WIDTH)
    update = graph.add_linear(graph.add_node("Gelu", hidden), f"{name}.mlp.fc2", WIDTH, 4 * WIDTH)
    return graph.add_residual(tokens, update, f"{name}.layer_scale2")


def build_backbone_graph(position_basis: np.ndarray) -> onnx.ModelProto:
    """From a (1, 3, 14 rows, 14 columns) image to (1, WIDTH, rows, columns) patch features.

    The features are projected onto the complement of the (WIDTH, rank) `position_basis`.
    """
    graph = GraphBuilder()
    node, constant = graph.add_node, graph.add_constant
    tokens, shape = add_embeddings(graph)
    for index in range(LAYER_COUNT):
        tokens = add_layer(graph, tokens, f"encoder.layer.{index}")
    tokens = graph.add_norm(tokens, "layernorm")
    tokens = node("Slice", tokens, constant(1), constant(2**31), constant(1))
    basis = node("Constant", value=numpy_helper.from_array(position_basis))
    tokens = node(
        "Sub", tokens, node("MatMul", node("MatMul", tokens, basis), node("Transpose", basis))
    )
    output = node("Reshape", node("Transpose", tokens, perm=[0, 2, 1]), shape)
    inputs = [helper.make_tensor_value_info("input0", TensorProto.FLOAT, [1, 3, "height", "width"])]
    outputs = [
        helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, WIDTH, "rows", "columns"])
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, "dinov2-small", inputs, outputs, graph.initializers),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        ir_version=10,
    )
