"""PyTorch's features that plugged-in allocators are known to break, with real kernels."""

import copy

import torch
from programs import bytes_by_tag
from torch import nn

import warmpool

warmpool.torch.install()


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 256)).cuda()


def train(model, call, steps=6):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
    generator = torch.Generator("cuda").manual_seed(1)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = call(torch.randn(64, 256, device="cuda", generator=generator)).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def test_cudnn_searches_for_its_algorithm():
    layer, images = nn.Conv2d(16, 32, 3), torch.randn(8, 16, 64, 64)
    expected = layer(images)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
        result = layer.cuda()(images.cuda())
        result.sum().backward()
    torch.testing.assert_close(result.cpu(), expected, atol=1e-3, rtol=1e-3)


def test_cudnns_search_under_a_tight_limit_is_no_failure(one_gib):
    layer, images = nn.Conv2d(128, 128, 5).cuda(), torch.randn(32, 128, 96, 96, device="cuda")
    failures = warmpool.stats().failed_allocations
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        layer(images).sum().backward()
    assert warmpool.stats().failed_allocations == failures


def test_graphed_callables_train_as_eager_ones():
    eager = small_network()
    model = copy.deepcopy(eager)
    graphed = torch.cuda.make_graphed_callables(model, (torch.zeros(64, 256, device="cuda"),))
    torch.testing.assert_close(train(model, graphed), train(eager, eager), atol=1e-5, rtol=1e-3)


def test_compiled_graphs_train_as_eager_ones():
    eager = small_network()
    model = copy.deepcopy(eager)
    compiled = torch.compile(model, mode="reduce-overhead")
    torch.testing.assert_close(train(model, compiled), train(eager, eager), atol=1e-5, rtol=1e-3)
    assert torch._inductor.cudagraph_trees.get_manager(0, False).new_graph_id().id >= 2
    assert "torch graphs" in bytes_by_tag()
    torch.compiler.reset()


def test_compiled_graphs_branch_after_a_replay():
    def compiled(function):
        return torch.compile(function, mode="reduce-overhead")

    first, branches = (
        compiled(lambda x: x + 1),
        [compiled(lambda x: x * 2), compiled(lambda x: x * 3)],
    )
    for branch in (0, 0, 0, 1, 1, 1, 0):
        torch.compiler.cudagraph_mark_step_begin()
        middle = first(torch.ones(1 << 20, device="cuda"))
        result = branches[branch](middle)
        assert (middle.max().item(), result.min().item()) == (2, 4 + 2 * branch)
        del middle, result
    assert torch._inductor.cudagraph_trees.get_manager(0, False).debug_checkpointing_counter > 0
    torch.compiler.reset()


def test_the_profiler_sees_memory():
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        tensor = torch.empty(1 << 20, device="cuda")
    assert max(row.device_memory_usage for row in profile.key_averages()) == tensor.nbytes
