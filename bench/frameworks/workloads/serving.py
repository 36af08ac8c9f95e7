"""A server whose threads share a model, each with a stream of its own."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import torch

from workloads import DEVICE, Rounds, reproducible, rounds_of
from workloads.lora_model import VOCABULARY, Model

THREADS, REQUESTS_EACH = 4, 2


def threads() -> Rounds:
    reproducible.seed()
    with torch.device(DEVICE):
        model = Model(4)
    torch.cuda.synchronize()
    lengths = random.Random(0)

    def score(request: torch.Tensor) -> float:
        with torch.no_grad():
            return float(model(request.to(DEVICE)).item())

    def new_thread() -> ThreadPoolExecutor:
        stream = torch.cuda.Stream()
        return ThreadPoolExecutor(1, initializer=torch.cuda.set_stream, initargs=(stream,))

    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(new_thread()) for _ in range(THREADS)]

        def serve_burst() -> list[float]:
            answers = [
                server.submit(score, torch.randint(VOCABULARY, (2, lengths.randint(64, 768))))
                for server in servers * REQUESTS_EACH
            ]
            return [answer.result() for answer in answers]

        yield from rounds_of(1, serve_burst)
