"""The output of `tritwave sweep`."""

import json
from collections.abc import Iterable
from typing import Any

from tabulate import tabulate

_FORMATS = {"accuracy": ".1%", "area_um2": ",.0f", "clock_mhz": ".4g"}


def print_sweep(rows: Iterable[dict[str, Any]], as_json: bool) -> list[dict[str, Any]]:
    """Return the rows as a list. JSON lines are printed as the rows arrive."""
    printed_rows = []
    for row in rows:
        printed_rows.append(row)
        if as_json:
            print(json.dumps(row), flush=True)
    if not as_json:
        keys = [key for key in max(printed_rows, key=len) if key != "mismatches"]
        table = [[row.get(key) for key in keys] for row in printed_rows]
        print(tabulate(table, keys, intfmt=",", floatfmt=[_FORMATS.get(k, ",.2f") for k in keys]))
    return printed_rows


def print_best(row: dict[str, Any], as_json: bool) -> None:
    text = f"best: {row['core']} with {row['network']} (--config {row['config']})"
    print(json.dumps({"best": row}) if as_json else text)
