"""A core's area, timing, leakage and energy in one technology."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import Config
from tritwave_hw.verilog.writer import TOP
from tritwave_sw.clip import BaseClip
from tritwave_sw.errors import InputError
from tritwave_sw.network import Network, Rejection
from tritwave_tb.build import core_files

from .audio_workload import AudioWorkload, choose_audio_port
from .circuit import Circuit
from .detection_workload import DetectionWorkload
from .energy_blocks import get_block_masks, get_power_gated_mask
from .handoff import write_handoff
from .netlist import BUFFER_LOAD
from .power import KINDS, SRAM, compute_area_and_leakage
from .ram_metrics import sum_by_ram
from .synthesis import synthesise
from .technology import Technology
from .timing import IDEAL_SLEW_PS, iterate_sinks
from .workload import Inference, Ticks, Workload, check_clocks


def map_core(config: Config, technology: Technology) -> Circuit:
    verilog = "".join(map(Path.read_text, core_files(config)))
    return Circuit(synthesise(verilog, TOP, technology, config.clock_gating, config.dft))


def measure_area_um2(config: Config, technology: Technology) -> float:
    """Return a core's area, which needs no simulation."""
    circuit = map_core(config, technology)
    return float(compute_area_and_leakage(circuit)[0].sum())


class Measurement:
    """A core mapped to a cell library, with a network loaded into its gate-level simulation."""

    def __init__(
        self,
        config: Config,
        network: Network,
        technology: Technology,
        clock_hz: int,
        ticks: Ticks = "rtc",
        port: str | None = None,
    ) -> None:
        """`ticks` is for events. `port` is for audio, and defaults to the first microphone port."""
        is_audio = config.frontend == "audio"
        if not (is_audio or "stream" in config.ports):
            config = replace(config, ports=(*config.ports, "stream"))
        program = compile_network(network, config)
        if network.task is None and "map" in network.graph.outputs:
            raise InputError("the energy flow checks scores or boxes, and the network gives a map")
        self._clock_hz = clock_hz
        self._network, self._technology, self._ticks = network, technology, ticks
        self._config, self._period_s = config, network.input.stride / network.input.fps
        self._port = choose_audio_port(config, clock_hz, port) if is_audio else "stream"
        check_clocks(program, clock_hz, "host" if is_audio else ticks)
        self.circuit = map_core(config, technology)
        self._block_masks = get_block_masks(self.circuit)
        self.workload: Any = (
            AudioWorkload(self.circuit, program, clock_hz, self._port)
            if is_audio
            else (DetectionWorkload if config.boxes else Workload)(
                self.circuit, program, clock_hz, ticks
            )
        )
        idle = self.workload.meter.idle_activity
        self._total_activity = self._zero_activity = idle.add(idle, -1)

    @property
    def notes(self) -> list[str]:
        """What limits the metrics of this core in this technology, for display."""
        notes, rams = [], self.circuit.rams
        if count := sum(s.copies for _, s, ram in rams if ram.ports == 2 and s.module.macro):
            notes.append(
                f"{count} two-port RAMs are estimated by the model of a one-port macro; "
                "real two-port macros are about twice as large"
            )
        if (critical_ps := self.workload.timing.critical_ps) * self._clock_hz > 1e12:
            notes.append(f"the critical path limits the clock to {1e6 / critical_ps:.1f} MHz")
        return notes

    @cached_property
    def empty_scene_nj(self) -> float:
        """The dynamic energy of a period without events, under the network's own settings."""
        return self._measure_empty_scene_nj(self._network.rejection)

    @cached_property
    def idle_scene_nj(self) -> float:
        """The same with the engine skipping idle windows."""
        rejection = self._network.rejection
        if rejection.skip_idle and rejection.min_activity:
            return self.empty_scene_nj
        return self._measure_empty_scene_nj(Rejection(skip_idle=True))

    def _measure_empty_scene_nj(self, rejection: Rejection) -> float:
        return sum(self.workload.run_empty_scene(rejection).phase_fj.values()) / 1e6

    def measure_clip(
        self, clip: BaseClip, max_inferences: int, on_window: Callable[[], object] = int
    ) -> dict[str, Any]:
        """Return all metrics, with energies as means over the first `max_inferences` windows.

        Windows that are skipped as idle count among them.
        """
        workload, activity, inferences = self.workload, self._zero_activity, []
        for each in workload.run_clip(clip, max_inferences, on_window):
            activity = activity.add(each.activity)
            inferences.append(each._replace(activity=self._zero_activity))  # frees its arrays
        self._total_activity = self._total_activity.add(activity)
        toggles = activity.toggles / len(inferences)
        energy = workload.meter.model.compute_scope_energies(toggles) / 1e6
        area, leakage = compute_area_and_leakage(self.circuit)
        leakage /= 1e6
        gated_uw = leakage[get_power_gated_mask(self.circuit)].sum()
        cycles = fmean(each.engine_cycles for each in inferences)
        gated_s = self._period_s - cycles / self._clock_hz
        classification_nj = energy.sum() + 1e3 * leakage.sum() * self._period_s
        classification_gated_nj = classification_nj - 1e3 * gated_uw * gated_s
        idle_uw = leakage.sum() + self.idle_scene_nj / self._period_s / 1e3
        expected_scores = workload.iterate_expected(clip)
        phases = dict.fromkeys(name for each in inferences for name in each.phase_fj)
        inference_nj = [sum(each.phase_fj.values()) / 1e6 for each in inferences]
        metrics = {"area_um2": area, "leakage_uw": leakage, "energy_nj": energy}
        return {
            "average_power_uw": classification_nj / self._period_s / 1e3,
            "idle_power_uw": idle_uw,
            "average_power_gated_uw": classification_gated_nj / self._period_s / 1e3,
            "idle_power_gated_uw": idle_uw - gated_uw,
            "pdk": self._technology.pdk,
            "clock_mhz": self._clock_hz / 1e6,
            "library": self.circuit.netlist.library.names,
            "area_um2": area.sum(),
            "critical_path_ns": workload.timing.critical_ps / 1e3,
            "critical_path_end": workload.timing.endpoint,
            "leakage_uw": leakage.sum(),
            "energy_per_inference_nj": energy.sum(),
            "energy_error_nj": _compute_standard_error(inference_nj, clip.inferences),
            "energy_per_classification_nj": classification_nj,
            "energy_per_classification_gated_nj": classification_gated_nj,
            "empty_scene_nj": self.empty_scene_nj,
            "ticks": self._ticks,
            "frontend": self._config.frontend,
            "port": self._port,
            "inferences": len(inferences),
            "inferences_in_recording": clip.inferences,
            "mismatches": sum(
                each.scores != expected
                for each, expected in zip(inferences, expected_scores, strict=False)
            ),
            "skipped_windows": sum(each.scores is None for each in inferences),
            "cycles": cycles,
            "events": fmean(each.event_count for each in inferences),
            "blocks": self._sum_by_block(area, leakage, energy),
            "rams": sum_by_ram(self.circuit, workload.simulator.ram_strobes, toggles, metrics),
            "kinds": {
                kind: _sum_metrics(area[:, index], leakage[:, index], energy[:, index])
                for index, kind in enumerate(KINDS)
            },
            "phases": {
                name: fmean(each.phase_fj.get(name, 0) for each in inferences) / 1e6
                for name in phases
            },
            "left_out_nj": self._estimate_excluded_energy(toggles, inferences),
        }

    def _sum_by_block(self, *metrics: NDArray) -> dict[str, dict[str, float]]:
        blocks = {}
        for name, scopes in self._block_masks.items():
            sram = _sum_metrics(*(metric[scopes, SRAM] for metric in metrics))
            blocks[name] = _sum_metrics(*(metric[scopes] for metric in metrics))
            blocks[name] |= {f"sram_{key}": value for key, value in sram.items()}
        return blocks

    def _estimate_excluded_energy(
        self, toggles: NDArray, inferences: Iterable[Inference]
    ) -> dict[str, float]:
        """Return nJ by source. The clock tree has as many buffers as a data net of its load."""
        buffer, loads = self._technology.mapping.buffer, self.workload.timing.loads
        (pin,), (output,) = buffer.inputs.values(), buffer.outputs.values()
        max_load = BUFFER_LOAD * pin.capacitance
        tables = (table for internal in output.internal for table in internal.edges)
        internal_fj = fmean(float(table(IDEAL_SLEW_PS, max_load)) for table in tables)
        buffer_fj = internal_fj + pin.capacitance * self.circuit.netlist.library.volts**2 / 2
        clocks = np.unique(
            np.hstack([nets for nets, *_, is_clock in iterate_sinks(self.circuit) if is_clock])
        )
        buffer_counts = loads[clocks] // (max_load - pin.capacitance)
        fj_per_wire_ff = self.workload.meter.model.compute_fj_per_wire_ff(toggles)
        return {
            "wires": self._technology.wire_ff * fj_per_wire_ff / 1e6,
            "clock_tree": buffer_fj * (buffer_counts @ toggles[clocks]) / 1e6,
            "glitches": fmean(each.glitch_fj for each in inferences) / 1e6,
        }

    def write_handoff(self, directory: Path) -> list[Path]:
        """Write the netlist, its SDC, and a SAIF of all inferences that `measure_clip` has run."""
        activity, with_macros = self._total_activity, bool(self._technology.macros)
        return write_handoff(
            directory, self.circuit, self._config, activity, self._clock_hz, with_macros
        )


def _sum_metrics(area: NDArray, leakage: NDArray, energy: NDArray) -> dict[str, float]:
    return {"area_um2": area.sum(), "leakage_uw": leakage.sum(), "energy_nj": energy.sum()}


def _compute_standard_error(sample: Sequence[float], population_size: int) -> float | None:
    """Return the standard error of the sample's mean as an estimate of the population's."""
    if len(sample) == population_size:
        return 0.0
    return stdev(sample) * (1 / len(sample) - 1 / population_size) ** 0.5 if sample[1:] else None
