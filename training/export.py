"""Write a checkpoint as the ONNX graphs and the hyperparameters that the product loads."""

import argparse
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from segstudio.supervised import classifiers, conditioning, sampling
from segstudio.supervised.features import Features, Layout
from training import evidence
from training.backbone_graph import build_backbone_graph
from training.loss import fit_source
from training.network import Segmenter
from training.operations import xp

HALF_PRECISION_SIZE = 1000  # larger weight tensors are stored as float16


class FlatModule(nn.Module):
    """Calls `function` with nested tuples, from the flat inputs that an ONNX graph has."""

    def __init__(self, model: Segmenter, function: Callable[..., Any], structure: Any) -> None:
        super().__init__()
        self.model, self.function, self.structure = model, function, structure

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(tree_leaves(self.function(*tree_unflatten(inputs, self.structure))))


def export_graph(model: Segmenter, path: Path, function: Callable[..., Any], *examples: Any) -> Any:
    """Trace `function`, with inputs named by their flat index. Return its result on `examples`."""
    leaves, structure = tree_flatten(examples)
    leaves = [leaf.clone() for leaf in leaves]
    names = [f"input{index}" for index in range(len(leaves))]
    axes = {name: list(range(leaf.ndim)) for name, leaf in zip(names, leaves, strict=True)}
    module, buffer = FlatModule(model, function, structure).eval(), io.BytesIO()
    torch.onnx.export(
        module, tuple(leaves), buffer, input_names=names, dynamic_axes=axes, opset_version=20,
        dynamo=False,
    )  # fmt: skip
    graph = onnx.load_from_string(buffer.getvalue())
    halve_weights(graph.graph)
    onnx.save(graph, path)
    return function(*examples)


def halve_weights(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size > HALF_PRECISION_SIZE:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=1))
    for node in graph.node:
        node.doc_string = ""  # it holds source paths


@torch.no_grad()
def export_model(model: Segmenter, directory: Path) -> None:
    """Trace each stage on a random example, in the order in which the product runs them."""

    def encode(filtered: Tensor, standardized: Tensor, exposure: Tensor) -> list[Tensor]:
        maps = model.encoder(filtered[None], standardized[None], exposure[None])
        return [values[0] for values in maps]

    def refine_coarse(coarse: Tensor, regions: Tensor, conditions: Tensor, guide: Tensor) -> Any:
        logits, state = model.coarse_refiner(coarse, regions, conditions, guide[None])
        return logits[:, 0], (evidence.compute_margins(logits[:, 0], None) / 4).tanh(), state

    def refine_fine(prior: Tensor, strokes: Tensor, *others: Any) -> Any:
        *maps, guide = others
        logits, depths = model.fine_refiner(prior[:, None], strokes[:, None], *maps, guide[None])
        return logits[:, 0], depths[:, 0]

    def export(name: str, function: Callable[..., Any], *examples: Any) -> Any:
        return export_graph(model, directory / f"{name}.onnx", function, *examples)

    inputs = torch.randn(18, 96, 128), torch.randn(3, 96, 128), torch.randn(2)
    features = Features(
        torch.randn(384, 6, 8), torch.rand(2, 2), *export("encoder", encode, *inputs)
    )
    masks = (torch.randint(5, (96, 128)) == torch.arange(5)[:, None, None]).float()
    fit = fit_source(features, masks, model.log_hyperparameters)
    anchors = sampling.sample_anchors(xp, features, torch.arange(96 * 128), masks.flatten(1), 7)
    strokes = masks[:, ::2, ::2]
    fitted = fit.regions, fit.perceptron, fit.neighbours, anchors, strokes
    first = export("source_evidence", evidence.SourceEvidenceModule(), features, *fitted)
    conditions = torch.randn(5, conditioning.CONDITIONING_COUNT)
    _, prior, state = export(
        "coarse_refiner",
        refine_coarse,
        first.coarse,
        first.regions,
        conditions,
        features.coarse_guide,
    )
    adapted = classifiers.adapt_classifiers(
        xp, Layout.from_features(features), fit.statistics, fit.border, fit.statistics, fit.settings
    )
    maps, *pixels = export("adapted_evidence", evidence.AdaptedEvidenceModule(), features, *adapted)
    maps = first.regions, maps, [first.perceptron, *pixels]
    export(
        "fine_refiner", refine_fine, prior, strokes, *maps, state, conditions, features.fine_guide
    )
    agreement = torch.randn(5, conditioning.AGREEMENT_COUNT)
    export(
        "error_estimator",
        lambda *rows: model.error_estimator(*rows).sigmoid(),
        conditions,
        agreement,
    )
    onnx.save(build_backbone_graph(model.position_basis.numpy()), directory / "backbone.onnx")
    columns = model.log_hyperparameters.exp().T.tolist()
    values = dict(zip(classifiers.Hyperparameters._fields, columns, strict=True))
    (directory / "hyperparameters.json").write_text(json.dumps(values, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("output_directory", type=Path)
    args = parser.parse_args()
    model = Segmenter().eval()
    model.load_state_dict(load_file(args.checkpoint))
    args.output_directory.mkdir(parents=True, exist_ok=True)
    export_model(model, args.output_directory)


if __name__ == "__main__":
    main()
