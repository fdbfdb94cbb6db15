#!/usr/bin/env python3
"""Prints docs/prototypes.md: every typed call, as the C preprocessor expands it from segops.h."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = """
#include "segops.h"
#define SHOW(op, type) @SEGOPS_IMPL_PROTOTYPE(op, type)@
SEGOPS_IMPL_PAIRS(SHOW)
"""
PAGE = """\
# Typed prototypes

`segops.h` declares these through macros. [The API](api.md#operations) says what each does.
`packaging/prototypes.py` prints this page.

```c
{}
```"""


def main() -> None:
    command = ["cc", "-E", "-P", f"-I{ROOT}", "-x", "c", "-"]
    expanded = subprocess.check_output(command, input=SOURCE, text=True)
    lines = [
        " ".join(prototype.split()).replace(" ,", ",").replace("* ", "*").replace(" )", ")") + ";"
        for prototype in re.findall(r"@(.*?)@", expanded, re.DOTALL)
    ]
    print(PAGE.format("\n".join(lines)))


if __name__ == "__main__":
    main()
