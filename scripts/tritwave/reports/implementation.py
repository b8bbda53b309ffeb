"""The text of `tritwave report`."""

from collections.abc import Mapping
from textwrap import indent
from typing import Any

from tabulate import tabulate

_METRICS = ("area_um2", "leakage_uw", "energy_nj")


def format_asic_report(report: Mapping[str, Any]) -> str:
    """Format one recording's metrics from `Measurement.measure_clip`."""
    excluded = (f"{name.replace('_', ' ')} {nj:.1f}" for name, nj in report["left_out_nj"].items())
    sections = [
        "\n".join([*_format_summary(report), *(f"note: {note}" for note in report["notes"])]),
        _format_blocks(report),
        _format_rams(report),
        tabulate(report["phases"].items(), ("phase", "nJ"), "plain", floatfmt=",.1f"),
        f"not included, in nJ (estimates): {', '.join(excluded)}",
    ]
    return f"{report['recording']}\n" + indent("\n\n".join(sections), "  ")


def _format_summary(report: Mapping[str, Any]) -> list[str]:
    count, error = report["inferences"], report["energy_error_nj"]
    check = (
        f"{count} of {report['inferences_in_recording']} inferences simulated on the mapped "
        f"netlist; {count - report['mismatches']} match the golden model"
    )
    if report["skipped_windows"]:
        check += f"; {report['skipped_windows']} were skipped as idle"
    if error is None:
        uncertainty = " (standard error unknown)"
    else:
        uncertainty = f" (standard error {error:.1f})" if error else ""
    endpoint = report["critical_path_end"] or "a pin"
    return [
        f"average power              {report['average_power_uw']:,.2f} uW",
        f"  in an idle scene         {report['idle_power_uw']:,.2f} uW",
        f"  of which leakage         {report['leakage_uw']:,.2f} uW",
        f"  with power gating        {report['average_power_gated_uw']:,.2f} uW, "
        f"{report['idle_power_gated_uw']:,.2f} uW idle",
        f"area                       {report['area_um2']:,.0f} um2",
        f"energy per inference       {report['energy_per_inference_nj']:,.1f} nJ{uncertainty}",
        f"  for an empty scene       {report['empty_scene_nj']:,.1f} nJ",
        f"energy per classification  {report['energy_per_classification_nj']:,.0f} nJ",
        f"  with power gating        {report['energy_per_classification_gated_nj']:,.0f} nJ",
        f"clock                      {report['clock_mhz']:g} MHz",
        f"critical path              {report['critical_path_ns']:.2f} ns, to {endpoint}",
        f"cycles per inference       {report['cycles']:,.0f}",
        f"samples per inference      {report['events']:,.0f}, on the port {report['port']}"
        if report["frontend"] == "audio"
        else f"events per inference       {report['events']:,.0f}",
        check,
    ]


def _format_blocks(report: Mapping[str, Any]) -> str:
    rows = [
        [name, *(block[key] - block[f"sram_{key}"] for key in _METRICS)]
        for name, block in report["blocks"].items()
    ]
    for row, block in zip(rows, report["blocks"].values(), strict=True):
        row += [block[f"sram_{key}"] for key in _METRICS]
    rows.append(["total", *map(sum, list(zip(*rows, strict=True))[1:])])
    headers = "block", "cells: um2", "uW", "nJ", "SRAM: um2", "uW", "nJ"
    return tabulate(rows, headers, "plain", floatfmt=("", *(",.0f", ",.3f", ",.1f") * 2))


def _format_rams(report: Mapping[str, Any]) -> str:
    rows = [
        [
            ram["block"],
            ram["count"],
            f"{ram['depth']} x {ram['width']}",
            ram["ports"],
            *(ram[key] for key in (*_METRICS, "reads", "writes")),
            ", ".join(f"{n} x {name}" for name, n in ram["macros"].items())
            or ram["implementation"],
        ]
        for ram in report["rams"]
    ]
    headers = "RAMs of", "count", "shape", "ports", "um2", "uW", "nJ", "reads", "writes", "built of"
    formats = *[""] * 4, ",.0f", ",.3f", ",.1f", ",.0f", ",.0f"
    return tabulate(rows, headers, "plain", floatfmt=formats)


def format_fpga_report(report: Mapping[str, object]) -> str:
    """Format the metrics from `fit_core`."""
    return "\n".join(
        f"{key.replace('_', ' '):24}{value}" for key, value in report.items() if value is not None
    )
