"""Saves PyTorch's memory snapshot as a CSV trace. It needs no PyTorch."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from warmpool import _torch_history
from warmpool._errors import Error
from warmpool._pool import checked_device


def snapshot_to_trace(
    snapshot: str | os.PathLike[str] | Mapping[str, Any],
    trace: str | os.PathLike[str],
    *,
    device: int | None = None,
) -> int:
    """Writes a CSV trace for `warmpool replay` and `warmpool report`, and returns its events.

    `snapshot` is a file from `torch.cuda.memory._dump_snapshot`, or what `_snapshot` returns. One
    device is converted, by default the first with a history. `trace` is replaced whole or not at
    all.
    """
    wanted, target = checked_device(device), Path(trace)
    content: Any = snapshot
    origin = ""
    try:
        if isinstance(snapshot, str | os.PathLike):
            origin = f"{os.fspath(snapshot)!r}: "
            with Path(snapshot).open("rb") as pickled:
                content = _torch_history.load(pickled)
            if target.exists() and target.samefile(snapshot):
                raise Error(f"warmpool: the trace {str(target)!r} would replace its snapshot")
        rows = _torch_history.rows_of(content, wanted)
    except _torch_history.BadSnapshot as error:
        raise Error(f"warmpool: {origin}{error}") from None

    partial = target.with_name(f"{target.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("x", encoding="utf-8", errors="replace") as file:
            _torch_history.write(rows, file, for_command=False)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return len(rows)
