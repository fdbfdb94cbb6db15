#!/usr/bin/env python3
"""Checks that the includes of impl/ run downwards. docs/architecture.md describes the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

VERBS = ["gpu/reduce", "gpu/map", "gpu/rewrite", "gpu/order", "gpu/program", "gpu/convert"]

# What each folder rests on. It may include from those, and from all that they may.
RESTS_ON = {
    "core": [],
    "math": ["core"],
    "cpu": ["core"],
    "gpu/base": ["core"],
    "gpu/split": ["gpu/base"],
    "gpu/whole": ["gpu/split"],
    "gpu/teams": ["gpu/whole"],
    **{verb: ["gpu/teams"] for verb in VERBS},
    "api": ["math", "cpu", *VERBS],
}


def layer_of(path: Path, impl: Path) -> str | None:
    return next((layer for layer in RESTS_ON if path.is_relative_to(impl / layer)), None)


def reach(layer: str) -> set[str]:
    return {layer}.union(*map(reach, RESTS_ON[layer]))


def faults(impl: Path) -> Iterator[str]:
    for path in sorted(path for path in impl.rglob("*") if path.is_file()):
        name, layer = path.relative_to(impl.parent), layer_of(path, impl)
        if layer is None:
            yield f"{name} is in no layer"
            continue
        for include in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            target = (path.parent / include).resolve()
            if target.suffix != ".def" and layer_of(target, impl) not in reach(layer):
                yield f"{name} must not include {include}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent / "impl")) or None)
