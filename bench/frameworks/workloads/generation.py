"""Greedy generation with transformers, from a Llama with random weights."""

import random
import zlib
from collections.abc import Callable

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from workloads import DEVICE, Rounds, reproducible, rounds_of

VOCABULARY, ROWS = 32000, 8


def generator(
    layers: int, shortest: int, longest: int, new_tokens: int, **options: str
) -> Callable[[], int]:
    reproducible.seed()
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=layers,
        num_attention_heads=16,
    )
    with torch.device(DEVICE):
        model = LlamaForCausalLM(config).to(torch.bfloat16).eval()
    lengths = random.Random(0)

    def generate() -> int:
        shape = (ROWS, lengths.randint(shortest, longest))
        prompts = torch.randint(1, VOCABULARY, shape, device=DEVICE)
        tokens = model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            do_sample=False,
            min_new_tokens=new_tokens,
            max_new_tokens=new_tokens,
            pad_token_id=0,
            **options,
        )
        return zlib.crc32(tokens.cpu().numpy().tobytes())

    return generate


def dynamic_cache() -> Rounds:
    yield from rounds_of(1, generator(6, 128, 1024, 12))


def static_cache() -> Rounds:
    """With this cache, transformers compiles the decoding step and runs it as a CUDA graph."""
    reproducible.fix_compiled_kernels()
    generate = generator(2, 256, 256, 24, cache_implementation="static")
    for _ in range(4):  # The graph is recorded again until the cache's addresses repeat.
        generate()
    yield from rounds_of(2, generate)
