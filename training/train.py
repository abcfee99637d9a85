"""Train the segmenter on generated episodes for a fixed time, on a GPU or a CPU."""

import argparse
import itertools
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from training.backbone import PatchExtractor, load_backbone
from training.banks import generate_banks
from training.episodes import generate_episodes
from training.loss import compute_loss
from training.network import Segmenter
from training.optimizer import Optimizer

WARMUP_STEP_COUNT = 80
LOG_INTERVAL = 280


class BatchShape(NamedTuple):
    class_count: int
    episode_count: int
    size: int
    grid_size: int  # backbone patches per side

    def shrink(self) -> Self:
        """Return a shape that a CPU trains on in about two seconds."""
        size = self.size // 64 * 32
        return type(self)(self.class_count, self.episode_count // 4, size, self.grid_size // 3)


BATCH_SHAPES = [
    BatchShape(2, 24, 256, 18),
    BatchShape(3, 20, 256, 26),
    BatchShape(2, 10, 416, 22),
    BatchShape(4, 18, 256, 20),
    BatchShape(2, 24, 256, 24),
    BatchShape(3, 9, 416, 26),
    BatchShape(7, 9, 288, 18),
]


def run_step(
    model: Segmenter, banks: list[Tensor], extract_patches: PatchExtractor | None, shape: BatchShape
) -> Tensor:
    """Accumulate the gradient of one new batch, and return its errors."""
    with torch.no_grad():
        episodes = generate_episodes(*banks, shape.episode_count, shape.class_count, shape.size)
    loss, errors = compute_loss(model, extract_patches, episodes, shape.grid_size)
    loss.backward()
    return errors


def capture_graphs(steps: list[Callable[[], Tensor]]) -> list[Callable[[], Tensor]]:
    """Record each step as a CUDA graph: launching its 10,000 kernels takes longer than they run."""
    stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for step in steps:
            step()

    def capture(step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, stream):
            errors = step()
        return lambda: graph.replay() or errors.clone()

    return [capture(step) for step in steps]


def save_weights(model: Segmenter, path: Path) -> None:
    save_file({name: v.contiguous() for name, v in model.state_dict().items()}, path)


def train_model(
    model: Segmenter, steps: list[Callable[[], Tensor]], args: argparse.Namespace
) -> None:
    optimizer = Optimizer(model)
    if torch.cuda.is_available() and not args.eager:
        steps = capture_graphs(steps)
        model.zero_grad(set_to_none=False)
    history, start_time = [], time.monotonic()
    for index, step in enumerate(itertools.cycle(steps)):
        elapsed = time.monotonic() - start_time
        if elapsed > args.seconds:
            print(f"{index} steps")
            return
        errors = step()
        factor = args.schedule[0] + elapsed / args.seconds * (args.schedule[1] - args.schedule[0])
        norm = optimizer.step(min(1, (index + 1) / WARMUP_STEP_COUNT) * factor)
        history.append(torch.cat([errors, norm[None], norm.isnan()[None]]))
        if index % LOG_INTERVAL == 0 or index == 4 * len(steps):
            means = torch.stack(history).nanmean(0).tolist()
            report = "strokes {:.4f}, transfer {:.4f}, gradient {:.2f}, NaN {:.1%}".format(*means)
            print(f"step {index} at {elapsed:.0f} s: {report}", flush=True)
            history.clear()
            save_weights(model, args.output)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="checkpoint to write, .safetensors")
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--resume", type=Path, help="checkpoint to start from")
    parser.add_argument("--schedule", type=float, nargs=2, default=(1, 0), help="rate factors")
    parser.add_argument("--backbone", default="facebook/dinov2-small", help='or "" for none')
    parser.add_argument("--bank-size", type=int, default=4000)
    parser.add_argument("--eager", action="store_true", help="do not record CUDA graphs")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    arrays = generate_banks(args.bank_size, args.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_default_device(device)
    torch.manual_seed(args.seed)
    torch.set_flush_denormal(True)
    if device == "cuda":
        torch.backends.cuda.preferred_linalg_library("cusolver")
    banks = [torch.from_numpy(array).to(device) for array in arrays]
    model = Segmenter().to(memory_format=torch.channels_last)
    if args.resume:
        model.load_state_dict(load_file(args.resume))
    extract_patches = load_backbone(args.backbone, model.position_basis) if args.backbone else None
    shapes = BATCH_SHAPES if device == "cuda" else [shape.shrink() for shape in BATCH_SHAPES]
    train_model(model, [partial(run_step, model, banks, extract_patches, s) for s in shapes], args)
    save_weights(model, args.output)


if __name__ == "__main__":
    main()
