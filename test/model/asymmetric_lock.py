"""Checks the handshake by which one thread drains another's cache: AsymmetricLock, as Lane and
StreamTable::drain_caches use it.

One owner and two visitors loop for ever. The handshake must be sound with membarrier and without
it, and must go wrong when any one of its parts is removed. Each part quotes the code that it
stands for, and the check fails if that code has changed.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from machine import Fault, Order, State, Step, explore

LIB = Path(__file__).resolve().parents[2] / "lib"

# The code of each file, in order, and the parts that are in each piece of it.
CODE: dict[str, list[tuple[str, list[str]]]] = {
    "base/asymmetric_lock.hpp": [
        ("lock.inside_.store(true, std::memory_order_relaxed);", ["owner says inside"]),
        ("std::atomic_signal_fence(std::memory_order_seq_cst);", ["owner's compiler fence"]),
        (
            "open_ = lock.state_.load(std::memory_order_acquire) == State::open"
            " || lock.enter_slowly();",
            ["owner reads the state", "owner's acquire"],
        ),
        (
            "~Entered() { lock_.inside_.store(false, std::memory_order_release); }",
            ["owner leaves", "owner's release"],
        ),
        (
            "void close() noexcept { state_.store(State::closed); }",
            ["visitor closes", "visitor's own barrier"],
        ),
    ],
    "base/asymmetric_lock.cpp": [
        ("inside_.exchange(true);", ["owner's own barrier"]),
        ("return state_.load() != State::closed;", ["owner reads the state again"]),
        (
            "return !has_membarrier() ||"
            " syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;",
            ["membarrier"],
        ),
        (
            "for (Backoff backoff; inside_.load();) backoff.pause();",
            ["visitor waits", "visitor's acquire"],
        ),
        (
            "state_.store(has_membarrier() ? State::open : State::open_with_barrier,"
            " std::memory_order_release);",
            ["visitor reopens", "visitor's release", "the fallback's own open state"],
        ),
    ],
    "pool/heaps/stream_table.cpp": [
        ("for (Lane* lane : lanes) lane->cache_lock().reopen(); } } const reopen{others};", []),
        ("for (Lane* lane : others) lane->cache_lock().close();", []),
        ("if (!AsymmetricLock::barrier()) return;", ["visitor gives up if membarrier fails"]),
        ("lane->cache_lock().wait_for_owner(); lane->drain();", []),
    ],
    "pool/heaps/stream_table.hpp": [
        ("The shared heap's lock guards it.", ["one visitor at a time"])
    ],
}
PARTS = [part for pieces in CODE.values() for _, parts in pieces for part in parts]

Has = Callable[[str], bool]


def owner(has: Has) -> list[Step]:
    acquire: Order = "acquire" if has("owner's acquire") else "relaxed"
    release: Order = "release" if has("owner's release") else "relaxed"
    say = [Step("store", "inside", "yes")] * has("owner says inside")
    read = [Step("load", "state", order=acquire)]
    return [
        *(say + read if has("owner's compiler fence") else read + say),
        Step("jump_if" if has("owner reads the state") else "maybe_jump", "enter", "open"),
        *[Step("exchange", "inside", "yes", "seq_cst")] * has("owner's own barrier"),
        Step("load", "state", order="seq_cst"),
        *[Step("jump_if", "leave", "closed")] * has("owner reads the state again"),
        Step("label", "enter"),
        Step("use"),
        Step("label", "leave"),
        *[Step("store", "inside", "no", release)] * has("owner leaves"),
    ]


def visitor(has: Has, membarrier: bool) -> list[Step]:
    close: Order = "seq_cst" if has("visitor's own barrier") else "release"
    acquire: Order = "seq_cst" if has("visitor's acquire") else "relaxed"
    release: Order = "release" if has("visitor's release") else "relaxed"
    after_failure = "reopen" if has("visitor gives up if membarrier fails") else "wait"
    barrier = [Step("maybe_jump", after_failure), *[Step("membarrier")] * has("membarrier")]
    return [
        *[Step("lock", "shared heap")] * has("one visitor at a time"),
        *[Step("store", "state", "closed", close)] * has("visitor closes"),
        *barrier * membarrier,
        Step("label", "wait"),
        *[Step("await", "inside", "no", acquire)] * has("visitor waits"),
        Step("use"),
        Step("label", "reopen"),
        *[Step("store", "state", open_state(has, membarrier), release)] * has("visitor reopens"),
        *[Step("unlock", "shared heap")] * has("one visitor at a time"),
    ]


def open_state(has: Has, membarrier: bool) -> str:
    return "open" if membarrier or not has("the fallback's own open state") else "open_with_barrier"


def check_rest(state: State) -> None:
    resting = [thread.place == 0 and not thread.buffer for thread in state.threads]
    if resting[0] and state.read("inside").value != "no":
        raise Fault("a visitor would wait for ever")
    if all(resting[1:]) and state.read("state").value == "closed":
        raise Fault("the cache stays closed")


def run(membarrier: bool, removed: str = "") -> int:
    def has(part: str) -> bool:
        assert part in PARTS, part
        return part != removed

    memory = {"inside": "no", "state": open_state(has, membarrier), "shared heap": "free"}
    return explore([owner(has), *[visitor(has, membarrier)] * 2], memory, check_rest)


def fault_of(membarrier: bool, removed: str = "") -> str:
    try:
        run(membarrier, removed)
    except Fault as fault:
        return str(fault)
    return ""


def changed_code() -> list[str]:
    changed = []
    for name, pieces in CODE.items():
        rest = " ".join((LIB / name).read_text().split())
        for code, _ in pieces:
            if code in rest:
                rest = rest.partition(code)[2]
            else:
                changed.append(f"lib/{name} no longer has, in this order: {code}")
    return changed


def main() -> int:
    modes = {True: "with membarrier", False: "without membarrier"}
    problems = changed_code()
    for membarrier, mode in modes.items():
        try:
            print(f"{mode}: sound in all {run(membarrier)} states")
        except Fault as fault:
            problems.append(f"{mode}: {fault}")
    for part in PARTS:
        faults = (
            f"{fault} {mode}" for way, mode in modes.items() if (fault := fault_of(way, part))
        )
        if fault_found := next(faults, ""):
            print(f"less '{part}': {fault_found}")
        else:
            problems.append(f"the model does not miss '{part}'")
    print(*problems, sep="\n", end="\n" * bool(problems), file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
