"""Checks that cuda_errors.h covers every call of warmpool.h that returns an error's number."""

import re
import sys
from pathlib import Path

include = Path(sys.argv[1])
calls = re.findall(r"WARMPOOL_C_API int (\w+)\(", (include / "warmpool.h").read_text())
wanted = {name for name in calls if not name.endswith(("_owns", "_contains"))}
macros = (include / "cuda_errors.h").read_text()
covered = set(re.findall(r"#define (\w+)\(\.\.\.\)[\s\\]+warmpool_cuda_error\(\1\(", macros))
print("\n".join(f"in one header only: {name}" for name in sorted(wanted ^ covered)))
sys.exit(wanted != covered or not wanted)
