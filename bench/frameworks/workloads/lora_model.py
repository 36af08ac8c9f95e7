"""A small Llama-like transformer with random frozen weights, LoRA and gradient checkpointing."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

VOCABULARY, WIDTH, HEADS, HIDDEN, RANK = 32000, 1024, 16, 2816, 16


def frozen(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False).requires_grad_(False)


def normalized(x: Tensor) -> Tensor:
    wide = x.float()
    return (wide * wide.square().mean(-1, keepdim=True).add(1e-6).rsqrt()).to(x.dtype)


class Adapted(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.base = frozen(inputs, outputs)
        self.down = nn.Linear(inputs, RANK, bias=False)
        self.up = nn.Linear(RANK, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.projections = nn.ModuleList(Adapted(WIDTH, WIDTH) for _ in range(3))
        self.mix = Adapted(WIDTH, WIDTH)
        self.gate, self.up = frozen(WIDTH, HIDDEN), frozen(WIDTH, HIDDEN)
        self.down = frozen(HIDDEN, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        y = normalized(x)
        heads = [part(y).unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in self.projections]
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        y = normalized(x)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))


class Model(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH).requires_grad_(False)
        self.layers = nn.ModuleList(Layer() for _ in range(layers))
        self.head = frozen(WIDTH, VOCABULARY)
        self.to(torch.bfloat16)

    def forward(self, tokens: Tensor) -> Tensor:
        """Gives the loss of predicting each next token."""
        x = self.embedding(tokens[:, :-1])
        for layer in self.layers:
            x = checkpoint(layer, x, use_reentrant=False)
        logits = self.head(normalized(x)).float()
        return functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
