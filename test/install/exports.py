"""Checks that a shared library exports what the public headers mark WARMPOOL_API, and no more."""

import re
import subprocess
import sys
from pathlib import Path

nm, library, include = sys.argv[1:]
text = "\n".join(path.read_text() for path in Path(include).iterdir())
declarations = re.sub(r"^#define WARMPOOL_.*", "", text, flags=re.MULTILINE)
declarations = declarations.replace("WARMPOOL_C_API", "WARMPOOL_API")
classes = set(re.findall(r"(?:class|struct) WARMPOOL_API (\w+)", declarations))
functions = set(re.findall(r"(?<!class )(?<!struct )WARMPOOL_API [^(;{]*?(\w+)\(", declarations))

listing = subprocess.check_output([nm, "-DC", "--defined-only", library], text=True)
public, problems = set(), []
for line in listing.splitlines():
    symbol = line.split(maxsplit=2)[2]
    name = re.sub(r"^[a-z ]+ for |\[abi:\w+\]|\(.*", "", symbol)
    owner, *members = re.sub(r"^warmpool::(detail::)?", "", name).split("::")
    # A class's nested classes are its implementation.
    if name.startswith("warmpool") and owner in classes | functions and len(members) <= 1:
        public.add(owner)
    else:
        problems.append(f"exported but not public: {symbol}")

problems += [f"public but not exported: {name}" for name in (classes | functions) - public]
print("\n".join(problems) or f"{len(public)} public names")
sys.exit(bool(problems) or not public)
