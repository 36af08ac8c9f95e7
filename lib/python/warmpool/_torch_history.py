"""From PyTorch's memory snapshot to a CSV trace.

The `warmpool` command carries this file, and runs it with whichever python3 it finds. So it imports
only the standard library, and keeps to what Python 3.8 has.
"""

from __future__ import annotations

import csv
import io
import pickle
import resource
import sys
from collections.abc import Iterable
from typing import IO, Any, NamedTuple

_REFUSED = 3  # The exit status that tells the command that the snapshot is bad.
_TAG = "torch"  # As the pool tags PyTorch's blocks. The report then advises in Python.
_MOST_FRAMES = 64
_MOST_LETTERS = 240  # So that a stack, at up to four bytes a letter, fits in a trace's row.
_RESERVES = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}
_RECORDER_FRAMES = ("unwind::", "CapturedTraceback::", "gather_with_cpp", "CUDACachingAllocator::")


class BadSnapshot(Exception):
    pass


class Row(NamedTuple):
    """The fields are the trace's columns."""

    op: str
    id: int
    bytes: int
    stream: int
    device: int
    time_us: int | None
    tag: str
    stack: str
    available_bytes: int | None = None


class _PlainData(pickle.Unpickler):
    """A pickle can run any code, and a snapshot needs none."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it would run {f'{module}.{name}'[:200]!r}")


def load(file: IO[bytes]) -> Any:
    try:
        return _PlainData(file).load()
    except Exception as error:  # A damaged pickle raises nearly anything.
        cause = str(error)[:300] or type(error).__name__
        raise BadSnapshot(f"it is not a memory snapshot of PyTorch: {cause}") from None


def _number(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**64:
        shown = repr(value)[:40] if isinstance(value, (str, float)) else "a value in it"
        raise TypeError(f"{shown} is no address, size or stream")
    return value


def _text(value: Any, most: int) -> str:
    """Keeps the end, which tells most about a path. A semicolon separates frames."""
    if not isinstance(value, str):
        raise TypeError("a name in it is no text")
    return " ".join(value[-most:].replace(";", ",").split())


def _stack(frames: Any) -> str:
    """A stack has Python's frames alone if it has any, since C++'s would bury them."""
    kept = [frame for frame in frames if frame["filename"].endswith((".py", ">"))] or [
        frame for frame in frames if not any(part in frame["name"] for part in _RECORDER_FRAMES)
    ]
    lines = []
    for frame in kept[:_MOST_FRAMES]:
        line = _text(frame["name"][: _MOST_LETTERS // 2], _MOST_LETTERS)
        if frame["filename"] not in ("", "??"):
            line += f" ({_text(frame['filename'], _MOST_LETTERS - len(line))}:{frame['line']:d})"
        lines.append(line)
    return ";".join(lines)


def _reserved_by(event: Any) -> int:
    sign = _RESERVES.get(event["action"])
    return sign * _number(event["size"]) if sign else 0


class _History:
    """The rows of one device."""

    def __init__(self, snapshot: Any, device: int) -> None:
        self._snapshot, self._device = snapshot, device
        self._stacks: dict[int, str] = {}  # By identity, since events share their lists of frames.

    def _row(self, op: str, address: Any, size: Any, stream: Any, entry: Any) -> Row:
        frames, time = entry.get("frames") or (), entry.get("time_us")
        if id(frames) not in self._stacks:
            self._stacks[id(frames)] = sys.intern(_stack(frames))
        note = _text(entry.get("user_metadata") or "", _MOST_LETTERS)
        return Row(
            op,
            _number(address),
            _number(size),
            _number(stream),
            self._device,
            time if type(time) is int and 0 <= time < 10**16 else None,
            f"{_TAG}/{note}" if note else _TAG,
            self._stacks[id(frames)],
        )

    def _live_at_the_end(self) -> Iterable[Row]:
        for segment in self._snapshot.get("segments", []):
            if segment["device"] != self._device:
                continue
            address = _number(segment["address"])
            for block in segment["blocks"]:
                if block["state"] == "active_allocated":
                    size = block.get("requested_size", block["size"])
                    yield self._row("alloc", address, size, segment["stream"], block)
                address += _number(block["size"])

    def _reserved_at_the_start(self) -> int:
        segments = self._snapshot.get("segments", [])
        events = self._snapshot["device_traces"][self._device]
        return sum(
            _number(block["size"])
            for segment in segments
            if segment["device"] == self._device
            for block in segment["blocks"]
        ) - sum(map(_reserved_by, events))

    def rows(self) -> list[Row]:
        """The history is a ring, so it may begin with blocks live. Those are allocated first."""
        earlier: list[Row] = []
        calls: list[Row] = []
        live: dict[int, Row] = {}
        seen: set[int] = set()
        reserved = self._reserved_at_the_start()
        for event in self._snapshot["device_traces"][self._device]:
            action = event["action"]
            reserved += _reserved_by(event)
            if action == "oom":
                row = self._row("oom", 0, event["size"], event["stream"], event)
                if "device_free" in event and "segments" in self._snapshot and reserved >= 0:
                    row = row._replace(available_bytes=reserved + _number(event["device_free"]))
                calls.append(row)
            if action not in ("alloc", "free_requested", "free_completed"):
                continue
            # A free's frames say who freed the block, and not who held it.
            entry = event if action == "alloc" else {"time_us": event.get("time_us")}
            row = self._row("alloc", event["addr"], event["size"], event["stream"], entry)
            # A history may skip either kind of free, or both.
            if before := live.pop(row.id, None):
                calls.append(before._replace(op="free", time_us=row.time_us, tag="", stack=""))
            elif action == "free_requested" and row.id not in seen:
                earlier.append(row._replace(time_us=None))
                calls.append(row._replace(op="free"))
            if action == "alloc":
                live[row.id] = row
                calls.append(row)
            seen.add(row.id)
        return earlier + [row for row in self._live_at_the_end() if row.id not in seen] + calls


def rows_of(snapshot: Any, device: int | None, *, all_devices: bool = False) -> list[Row]:
    """Without a device it takes the first that has a history, or all that have."""
    try:
        recorded = [index for index, events in enumerate(snapshot["device_traces"]) if events]
        if not recorded:
            raise BadSnapshot(
                "the snapshot has no history; "
                "call torch.cuda.memory._record_memory_history() before the work"
            )
        if device is not None and device not in recorded:
            raise BadSnapshot(f"the snapshot has no history of device {device}, only of {recorded}")
        devices = [device] if device is not None else recorded if all_devices else recorded[:1]
        rows = [row for each in devices for row in _History(snapshot, each).rows()]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise BadSnapshot(f"it is not a memory snapshot of PyTorch: {cause}") from None
    return rows if len(devices) == 1 else _merged(rows)


def _merged(rows: list[Row]) -> list[Row]:
    """Orders the devices' rows by time, and keeps each device's own order."""
    latest: dict[int, int] = {}
    times = []
    for row in rows:
        latest[row.device] = max(latest.get(row.device, 0), row.time_us or 0)
        times.append(latest[row.device])
    return [rows[index] for index in sorted(range(len(rows)), key=times.__getitem__)]


def write(rows: list[Row], file: IO[str], *, for_command: bool) -> None:
    """Writes each stack only once. A plain history of one device needs only four columns."""
    names = ["op", "id", "bytes", "stream"] + ["device"] * for_command
    names += ["time_us"] * any(row.time_us is not None for row in rows)
    names += ["tag"] * (for_command or any(row.stack or row.tag not in ("", _TAG) for row in rows))
    names += ["available_bytes"] * any(row.available_bytes for row in rows)
    names += ["stack_id", "stack"] * any(row.stack for row in rows)
    writer = csv.DictWriter(file, names, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    stack_ids: dict[str, int] = {}
    for row in rows:
        cells = row._asdict()
        cells.update(id=hex(row.id), stream=hex(row.stream))
        if row.stack:
            if row.stack in stack_ids:
                cells["stack"] = ""
            cells["stack_id"] = stack_ids.setdefault(row.stack, len(stack_ids))
        writer.writerow(cells)


def _lower_limit(kind: int, most: int) -> None:
    if (before := resource.getrlimit(kind)[0]) == resource.RLIM_INFINITY or before > most:
        resource.setrlimit(kind, (most, most))


def _main() -> None:
    content = sys.stdin.buffer.read()
    # A pickle of a few bytes can ask for any amount of memory or time.
    _lower_limit(resource.RLIMIT_AS, 2**29 + 40 * len(content))
    _lower_limit(resource.RLIMIT_CPU, 10 + len(content) // 2**19)
    try:
        rows = rows_of(load(io.BytesIO(content)), None, all_devices=True)
    except (BadSnapshot, MemoryError) as error:
        print(str(error) or "it needs too much memory", file=sys.stderr)
        sys.exit(_REFUSED)
    with open(1, "w", encoding="utf-8", errors="replace") as output:
        write(rows, output, for_command=True)


if __name__ == "__main__":
    _main()
