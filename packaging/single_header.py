#!/usr/bin/env python3
"""Writes segops.h with all that it includes as one file.

The public declarations get their includes in place. The implementation cannot, because several
conditional branches reach the same files. So it is cut into parts at its includes, and each part
is written once. A plan comes first: the files' own guards and conditions, with a flag set in place
of each part and each include. A condition round an include therefore cannot see a macro that a
part defines, until the header's next inclusion.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
END_OF_DECLARATIONS = "#endif /* SEGOPS_H */\n"
INCLUDE = re.compile(r'^#include "(.+)".*\n', re.MULTILINE)
REPEATED = re.compile(r'^#include "(families/.+)"\n', re.MULTILINE)  # these have no guard
LOGICAL_LINE = re.compile(r"(?:.*\\\n)*.*\n")
CONDITIONAL = re.compile(r"\s*#\s*(if|el|endif)")
OPENING = re.compile(r'\A(/\*(?s:.*?)\*/\n)(#ifndef \w+\n)(#define \w+\n)((?:#include ".*\n|\n)*)')


@dataclass(eq=False)
class Part:
    flag: str
    text: str


@dataclass
class Condition:
    """An #if with an include in it."""

    branches: list[tuple[str, list[Item]]]


Item = Part | Condition | Path


def included(name: str, by: Path) -> Path:
    return (by.parent / name).resolve()


def flag_of(path: Path) -> str:
    return "SEGOPS_IMPL_USE_" + re.sub(r"\W", "_", path.relative_to(ROOT).as_posix())


def if_set(flag: str, text: str) -> str:
    return f"#ifdef {flag}\n#undef {flag}\n{text}#endif\n"


def split_condition(first: str, lines: Iterator[str]) -> list[tuple[str, str]]:
    """Reads on to the #endif, and gives each directive with the text under it."""
    branches, depth = [(first, "")], 0
    for line in lines:
        kind = match[1] if (match := CONDITIONAL.match(line)) else None
        if depth == 0 and kind in ("el", "endif"):
            branches.append((line, ""))
            if kind == "endif":
                return branches
        else:
            depth += (kind == "if") - (kind == "endif")
            branches[-1] = (branches[-1][0], branches[-1][1] + line)
    raise ValueError(f"no #endif for {first}")


class Header:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.sources = {root}
        self.files: dict[Path, list[Item]] = {}  # each after those that it includes
        self.reached: dict[Path, set[Part]] = {}  # a file's parts, and those of its includes
        self.parts: list[Part] = []  # in the order of writing
        self.part_count = 0

    def read(self, path: Path) -> str:
        self.sources.add(path)
        return path.read_text(encoding="utf-8")

    def inline(self, text: str, path: Path) -> str:
        def contents(match: re.Match[str]) -> str:
            other = included(match[1], path)
            return self.inline(self.read(other), other)

        return INCLUDE.sub(contents, text)

    def load(self, path: Path) -> None:
        if path not in self.files:
            text = REPEATED.sub(lambda match: self.read(included(match[1], path)), self.read(path))
            # The first includes move up, which keeps the opening comment beside its code.
            self.files[path] = self.parse(OPENING.sub(r"\2\4\1\3\n", text), path)
            self.reached[path] = set(self.parts_of(self.files[path]))

    def parse(self, text: str, path: Path) -> list[Item]:
        items: list[Item] = []
        pending = ""

        def end_part() -> None:
            nonlocal pending
            if pending.strip():
                self.part_count += 1
                items.append(Part(f"SEGOPS_IMPL_PART_{self.part_count}", pending.strip("\n")))
            pending = ""

        lines = iter(LOGICAL_LINE.findall(text))
        for line in lines:
            if match := INCLUDE.match(line):
                end_part()
                items.append(included(match[1], path))
                self.load(included(match[1], path))
            elif CONDITIONAL.match(line):
                branches = split_condition(line, lines)
                whole = "".join(directive + body for directive, body in branches)
                if INCLUDE.search(whole):
                    end_part()
                    items.append(Condition([(d, self.parse(body, path)) for d, body in branches]))
                else:
                    pending += whole
            else:
                pending += line
        end_part()
        return items

    def parts_of(self, items: list[Item]) -> Iterator[Part]:
        for item in items:
            if isinstance(item, Part):
                yield item
            elif isinstance(item, Path):
                yield from self.reached[item]
            else:
                for _, branch in item.branches:
                    yield from self.parts_of(branch)

    def place(self, items: list[Item], after: set[Part]) -> None:
        """Puts each new part straight after the last of those that lead up to it.

        So the back end of an #else precedes the parts that the #if has already placed.
        """
        for item in items:
            if isinstance(item, Condition):
                for _, branch in item.branches:
                    self.place(branch, after)
            elif isinstance(item, Path):
                if not self.reached[item].issubset(self.parts):
                    self.place(self.files[item], after)
            else:
                self.parts.insert(max(map(self.parts.index, after), default=-1) + 1, item)
            after = after.union(self.parts_of([item]))

    def plan(self, items: list[Item]) -> str:
        text = ""
        for item in items:
            if isinstance(item, Condition):
                text += "".join(directive + self.plan(body) for directive, body in item.branches)
            else:
                text += f"#define {item.flag if isinstance(item, Part) else flag_of(item)}\n"
        return text

    def generate(self) -> str:
        declarations, rest = self.read(self.root).split(END_OF_DECLARATIONS)
        items = self.parse(rest, self.root)
        self.place(items, set())
        licence = self.read(self.root.with_name("LICENSE"))
        return "".join(
            [
                self.inline(declarations, self.root) + END_OF_DECLARATIONS,
                "\n/* This file is generated. These flags choose among the parts below. */\n",
                self.plan(items),
                *(if_set(flag_of(p), self.plan(self.files[p])) for p in reversed(self.files)),
                *("\n" + if_set(part.flag, part.text + "\n") for part in self.parts),
                f"\n/*\n{licence}*/\n",
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes segops.h as one self-contained file.")
    parser.add_argument("output", type=Path)
    parser.add_argument("--depfile", type=Path, help="also write a Make rule of the files read")
    options = parser.parse_args()
    header = Header(ROOT / "segops.h")
    if options.output.resolve() == header.root:
        parser.error("the output would overwrite the source")
    options.output.write_text(header.generate(), encoding="utf-8")
    if options.depfile:
        names = [
            str(path).replace(" ", "\\ ") for path in [options.output, *sorted(header.sources)]
        ]
        options.depfile.write_text(f"{names[0]}: {' '.join(names[1:])}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
