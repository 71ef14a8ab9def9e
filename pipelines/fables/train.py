#!/usr/bin/env python3
"""Train a character model on fables.txt, and write one step of it as model.onnx beside this script.

Needs PyTorch and onnx.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

CHARACTERS, WIDTH, HEADS, LAYERS, POSITIONS = 128, 48, 3, 2, 176
STEPS, RATE, WEIGHT_NOISE = 900, 6e-3, 0.06
HERE = Path(__file__).parent


class NoisyLinear(nn.Linear):
    """Training with noisy weights makes a model that analog cells can hold."""

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if self.training:
            weight = weight + WEIGHT_NOISE * weight.abs().amax(1, keepdim=True) * torch.randn_like(weight)
        return functional.linear(x, weight, self.bias)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.project = NoisyLinear(WIDTH, 3 * WIDTH), NoisyLinear(WIDTH, WIDTH)
        self.up, self.down = NoisyLinear(WIDTH, 2 * WIDTH), NoisyLinear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor, positions: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, HEADS, WIDTH // HEADS)).permute(2, 0, 3, 1, 4)
        keys, values = keys.index_copy(2, positions, k), values.index_copy(2, positions, v)
        is_past = torch.arange(POSITIONS) <= positions[:, None]
        heads = functional.scaled_dot_product_attention(q, keys, values, attn_mask=is_past)
        x = x + self.project(heads.transpose(1, 2).flatten(2))
        return x + self.down(self.up(self.norm2(x)).relu()), keys, values


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.characters, self.places = nn.Embedding(CHARACTERS, WIDTH), nn.Embedding(POSITIONS, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.norm, self.scores = nn.LayerNorm(WIDTH), NoisyLinear(WIDTH, CHARACTERS)

    def predict(self, text: Tensor, positions: Tensor, caches: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        x, updated = self.characters(text) + self.places(positions), []
        for layer, keys, values in zip(self.layers, caches[::2], caches[1::2]):
            x, *pair = layer(x, positions, keys, values)
            updated += pair
        return self.scores(self.norm(x)), updated

    def forward(self, prompt: Tensor, character: Tensor, position: Tensor, *caches: Tensor) -> tuple[Tensor, ...]:
        """One step. The next character is the prompt's, or if that is 0, the likeliest."""
        scores, updated = self.predict(character[None], position, list(caches))
        return torch.where(prompt > 0, prompt, scores[0].argmax(-1)), position + 1, *updated


def empty_caches(batch: int) -> list[Tensor]:
    return [torch.zeros(batch, HEADS, POSITIONS, WIDTH // HEADS) for _ in range(2 * LAYERS)]


def train(model: Model) -> None:
    """Each fable follows a 0, which is the first state, and is followed by newlines."""
    fables = (HERE / "fables.txt").read_bytes().splitlines()
    text = torch.tensor([[0, *fable.ljust(POSITIONS, b"\n")] for fable in fables])
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
    for _ in range(STEPS):
        scores, _ = model.predict(text[:, :-1], torch.arange(POSITIONS), empty_caches(len(text)))
        optimiser.zero_grad()
        functional.cross_entropy(scores.flatten(0, 1), text[:, 1:].flatten()).backward()
        optimiser.step()
        schedule.step()


def export(model: Model) -> None:
    states = ["character", "position", *(f"{kind}{n}" for n in range(LAYERS) for kind in ("keys", "values"))]
    torch.onnx.export(
        model.eval(),
        (*(torch.zeros(1, dtype=torch.int64) for _ in range(3)), *empty_caches(1)),
        HERE / "model.onnx",
        input_names=["prompt", *(f"last_{name}" for name in states)],
        output_names=states,
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    trained = Model()
    train(trained)
    export(trained)
