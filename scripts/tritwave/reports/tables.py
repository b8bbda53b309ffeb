"""Rows of measurements, as a table or as JSON lines."""

import json
from collections.abc import Iterable

from tabulate import tabulate


def print_benchmark(part: str, rows: Iterable[dict[str, object]], as_json: bool) -> None:
    if as_json:
        for row in rows:
            print(json.dumps({"part": part, **row}), flush=True)
    else:
        print(tabulate(rows, "keys", "github", floatfmt=",.2f", intfmt=","), end="\n\n", flush=True)
