"""Training steps: plain, compiled, sharded, with offloading, and bound by launches."""

import random
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, distributed, nn

from workloads import DEVICE, Rounds, reproducible, rounds_of
from workloads.lora_model import VOCABULARY, Model


def new_model(layers: int) -> Model:
    reproducible.seed()
    reproducible.fix_gradients()
    with torch.device(DEVICE):
        return Model(layers)


def stepper(model: nn.Module, rows: int, shortest: int, longest: int) -> Callable[[], float]:
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-4)
    lengths = random.Random(0)

    def step() -> float:
        shape = (rows, lengths.randint(shortest, longest))
        loss = model(torch.randint(VOCABULARY, shape, device=DEVICE))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def lora() -> Rounds:
    model = new_model(12)
    # The first round shares the card with all other workers, so it is a small one.
    yield next(rounds_of(1, stepper(model, 1, 128, 128)))
    yield from rounds_of(3, stepper(model, 8, 128, 1536))


def compiled() -> Rounds:
    reproducible.fix_compiled_kernels()
    yield from rounds_of(6, stepper(torch.compile(new_model(2)), 8, 513, 513))


def sharded() -> Rounds:
    from torch.distributed.fsdp import fully_shard

    model = new_model(4).requires_grad_()
    backend = distributed.get_default_backend_for_device(DEVICE)
    distributed.init_process_group(backend, store=distributed.HashStore(), rank=0, world_size=1)
    try:
        for module in (*model.layers, model):
            fully_shard(module)
        yield from rounds_of(2, stepper(model, 4, 128, 768))
    finally:
        distributed.destroy_process_group()


def offloaded() -> Rounds:
    """Saved activations go to pinned memory on one side stream, and come back on another."""
    step = stepper(new_model(6), 4, 256, 768)
    main, outward, inward = torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()

    def pack(tensor: Tensor) -> Any:
        if tensor.dim() != 3:
            return tensor.detach(), None
        outward.wait_stream(main)
        with torch.cuda.stream(outward):
            host = torch.empty_like(tensor, device="cpu", pin_memory=True)
            host.copy_(tensor.detach(), non_blocking=True)
        tensor.record_stream(outward)
        return host, outward.record_event()

    def unpack(packed: Any) -> Tensor:
        kept, copied = packed
        if copied is None:
            return kept
        inward.wait_event(copied)
        with torch.cuda.stream(inward):
            tensor = kept.to(DEVICE, non_blocking=True)
        main.wait_stream(inward)
        tensor.record_stream(main)
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, unpack):
        yield from rounds_of(2, step)


def tiny() -> Rounds:
    """The kernels are so short that the step's time is the host's."""
    reproducible.seed()
    layers = [part for _ in range(16) for part in (nn.Linear(64, 64), nn.LayerNorm(64), nn.GELU())]
    model = nn.Sequential(*layers).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step() -> float:
        loss = model(torch.randn(32, 64, device=DEVICE)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    yield from rounds_of(8, step)
