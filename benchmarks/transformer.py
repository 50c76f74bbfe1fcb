"""A training step of a small torch transformer: with four of opgen's ops, and with torch's own.

python benchmarks/transformer.py [--eager] [--rounds N]
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
import yaml
from torch import Tensor, nn
from torch.nn import functional

import opgen
import opgen_build
import opgen_ops

GALLERY = Path(__file__).parents[1] / "examples/gallery/op_specs/language_models.yaml"
BATCH, TOKENS, WIDTH, HEADS, HIDDEN, LAYERS, VOCABULARY = 8, 128, 128, 4, 384, 4, 2048
EPS = 1e-6


class Parts(NamedTuple):
    """The ops in which the contestants differ."""

    rms_norm: Callable[[Tensor, Tensor], Tensor]
    swiglu: Callable[[Tensor], Tensor]
    rope: Callable[[Tensor, Tensor, Tensor], Tensor]
    mean_loss: Callable[[Tensor, Tensor], Tensor]


def opgen_parts() -> Parts:
    specs, names = yaml.safe_load(GALLERY.read_text()), ("swiglu", "rope", "cross_entropy")
    gallery = opgen_build.load(yaml.safe_dump({n: specs[n] for n in names}, sort_keys=False))
    swiglu, rope, cross_entropy = (opgen.to_torch(getattr(gallery, name)) for name in names)
    rms_norm = opgen.to_torch(opgen_ops.RmsNorm(eps=EPS))
    return Parts(rms_norm, swiglu, rope, lambda x, labels: cross_entropy(x, labels).mean())


def torch_parts() -> Parts:
    def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, weight.shape, weight, EPS)

    def swiglu(x: Tensor) -> Tensor:
        gate, value = x.chunk(2, -1)
        return functional.silu(gate) * value

    def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        a, b = x.chunk(2, -1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

    return Parts(rms_norm, swiglu, rope, functional.cross_entropy)


class Block(nn.Module):
    def __init__(self, parts: Parts) -> None:
        super().__init__()
        self.parts = parts
        self.attention_scale = nn.Parameter(torch.ones(WIDTH))
        self.mlp_scale = nn.Parameter(torch.ones(WIDTH))
        self.q, self.k, self.v, self.mix = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4))
        self.up = nn.Linear(WIDTH, 2 * HIDDEN, bias=False)
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        rms_norm, swiglu, rope, _ = self.parts
        normed = rms_norm(x, self.attention_scale)
        q, k, v = (
            linear(normed).unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for linear in (self.q, self.k, self.v)
        )
        q, k = rope(q, cos, sin), rope(k, cos, sin)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        mixed: Tensor = self.down(swiglu(self.up(rms_norm(x, self.mlp_scale))))
        return x + mixed


class Transformer(nn.Module):
    def __init__(self, parts: Parts) -> None:
        super().__init__()
        self.parts = parts
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList(Block(parts) for _ in range(LAYERS))
        self.scale = nn.Parameter(torch.ones(WIDTH))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        pairs = WIDTH // HEADS // 2
        angles = torch.outer(torch.arange(TOKENS), 10000 ** -(torch.arange(pairs) / pairs))
        self.cos, self.sin = angles.cos(), angles.sin()

    def forward(self, tokens: Tensor, labels: Tensor) -> Tensor:
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, self.cos, self.sin)
        logits = self.head(self.parts.rms_norm(x, self.scale))
        return self.parts.mean_loss(logits.flatten(0, 1), labels.flatten())


class Trainer:
    """Every trainer starts from the same weights, and sees the same batch."""

    def __init__(self, parts: Parts, is_compiled: bool) -> None:
        torch.manual_seed(0)
        self.model = Transformer(parts)
        self.batch = torch.randint(VOCABULARY, (2, BATCH, TOKENS)).unbind()
        self.loss = torch.compile(self.model, fullgraph=True) if is_compiled else self.model
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-4, fused=True)

    def loss_and_gradients(self) -> list[Tensor | None]:
        self.optimizer.zero_grad()
        loss = self.loss(*self.batch)
        loss.backward()
        return [loss.detach(), *(parameter.grad for parameter in self.model.parameters())]

    def seconds_for_a_step(self) -> float:
        start = time.perf_counter()
        self.loss_and_gradients()
        self.optimizer.step()
        return time.perf_counter() - start


def report(mode: str, ours: Trainer, theirs: Trainer, rounds: int) -> None:
    found, expected = ours.loss_and_gradients(), theirs.loss_and_gradients()
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-6)
    turns = [(ours.seconds_for_a_step(), theirs.seconds_for_a_step()) for _ in range(rounds)]
    for name, summary in ("median", statistics.median), ("best", min):
        mine, peer = map(summary, zip(*turns, strict=True))
        print(f"| {mode}, {name} | {mine * 1e3:.1f} | {peer * 1e3:.1f} | {peer / mine:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    parser.add_argument("--rounds", type=int, default=60, help="steps for each contestant")
    options, contestants = parser.parse_args(), (opgen_parts(), torch_parts())
    print("| float32 training step | opgen's ops (ms) | torch's own (ms) | Speed-up |")
    print("|---|---|---|---|")
    for mode in ["eager"] if options.eager else ["eager", "compiled"]:
        ours, theirs = map(functools.partial(Trainer, is_compiled=mode == "compiled"), contestants)
        report(mode, ours, theirs, options.rounds)


if __name__ == "__main__":
    main()
