"""The text and JSON report of a detector's average precision."""

import json
from collections.abc import Sequence
from dataclasses import astuple

from tabulate import tabulate

from tritwave_sw.evaluation.average_precision import Precision

_HEADINGS = "class", "labels", "difficult", "AP50", "AP", "true boxes", "false boxes"


def print_precision(precision: Precision, descriptions: Sequence[str], as_json: bool) -> None:
    description, *notes = *descriptions, *precision.notes
    if as_json:
        print(json.dumps({"data": description, **precision.to_json(), "notes": notes}))
        return
    print(f"{description}: {precision.image_count:,} labelled instants")
    for note in notes:
        print(f"  note: {note}")
    rows = [(name, *astuple(result)) for name, result in precision.classes.items()]
    rows.append(("mean", None, None, precision.map50, precision.map, None, None))
    print(f"\n{tabulate(rows, _HEADINGS, floatfmt='.3f', intfmt=',')}\n")
    print(f"True and false boxes have a score of at least {precision.threshold:.2f}.")
