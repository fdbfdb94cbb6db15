"""Draws the README's chart. Usage: chart.py bench/results/h100_sums.csv > docs/speed.svg"""

import csv
import sys
from collections.abc import Iterator

SHAPES = ["L1", "L3", "L10", "L100", "L1000", "L10000", "one", "zipf", "giant", "gaps"]
LAYOUTS = {"ids": "Sorted ids", "offsets": "Offsets"}
COLOURS = ["#0072b2", "#e69f00", "#999999"]
WIDTH, LEFT, PANEL, PLOT = 760, 50, 200, 130

# The share of the floor, by method and shape.
Shares = dict[str, dict[str, float]]


def read_shares(path: str, layout: str) -> Shares:
    shares: Shares = {}
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            if (row["grid"], row["pair"], row["layout"]) == ("large", "sum_f32", layout):
                share = min(float(row["floor_us"]) / float(row["us"]), 1)
                shares.setdefault(row["method"], {})[row["shape"]] = share
    if not 0 < len(shares) <= len(COLOURS) or any({*SHAPES} - {*row} for row in shares.values()):
        raise SystemExit(f"{path} needs sum_f32 with {layout} on every large shape")
    return shares


def text(x: float, y: float, words: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>'


def panel(top: int, title: str, shares: Shares) -> Iterator[str]:
    base, step = top + 35 + PLOT, (WIDTH - LEFT - 10) / len(SHAPES)
    yield text(LEFT, top + 20, title, more=' font-weight="bold"')
    for percent in (0, 50, 100):
        yield box(LEFT, base - PLOT * percent / 100, WIDTH - LEFT - 10, 1, "#dddddd")
        yield text(LEFT - 6, base + 4 - PLOT * percent / 100, f"{percent}%", "end")
    for place, shape in enumerate(SHAPES):
        yield text(LEFT + step * (place + 0.5), base + 16, shape, "middle")
    for number, (method, row) in enumerate(shares.items()):
        key = LEFT + 110 + (0, 100, 280)[number]
        yield box(key, top + 10, 11, 11, COLOURS[number])
        yield text(key + 16, top + 20, method)
        for place, shape in enumerate(SHAPES):
            x = LEFT + step * (place + 0.5) + 17 * (number - len(shares) / 2)
            yield box(x, base - PLOT * row[shape], 16, PLOT * row[shape], COLOURS[number])


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    title = "f32 sum: share of the memory limit, by distribution of lengths (higher is better)"
    height = 25 + PANEL * len(LAYOUTS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">',
        f"<title>{title}</title>",
        box(0, 0, WIDTH, height, "#ffffff"),
        text(LEFT, 20, title, more=' font-size="14"'),
    ]
    for number, (layout, name) in enumerate(LAYOUTS.items()):
        parts += panel(25 + PANEL * number, name, read_shares(sys.argv[1], layout))
    print(*parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
