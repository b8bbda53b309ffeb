"""Attribution of a gate-level simulation's dynamic energy to the phases of an inference."""

from collections import defaultdict
from typing import NamedTuple

from .gates import Activity, Simulator
from .power import EnergyModel
from .timing import Timing

IDLE_CYCLES = 1 << 14  # over which the idle core is measured


class PeriodEnergy(NamedTuple):
    """The energy from one window's result to the next."""

    phase_fj: dict[str, float]
    glitch_fj: float  # an estimate, which `phase_fj` excludes
    activity: Activity


class EnergyMeter:
    """Measures an idle core for `IDLE_CYCLES` when constructed, and then energy above that level.

    A period is simulated only for as long as its work needs. Its other cycles count as idle ones.
    """

    def __init__(self, simulator: Simulator, timing: Timing, period_cycles: float) -> None:
        self._simulator, self._period_cycles = simulator, period_cycles
        start = simulator.get_activity()
        simulator.run(IDLE_CYCLES)
        self.idle_activity = idle = simulator.get_activity().add(start, -1)
        duty_cycles = idle.high / IDLE_CYCLES / simulator.copies.clip(1)
        self.model = EnergyModel(simulator.circuit, timing, duty_cycles, simulator.strobes)
        self._idle_fj_per_cycle = float(self.model.fj_per_toggle @ idle.toggles) / IDLE_CYCLES
        simulator.set_toggle_energies(self.model.fj_per_toggle)
        self.start_period()

    def start_period(self) -> None:
        self._phase_fj: dict[str, float] = defaultdict(float)
        self._glitch_fj = 0.0
        self._attributed_fj = self._get_energy_above_idle()
        self._start_activity = self._simulator.get_activity()

    def end_phase(self, phase: str) -> None:
        """Add to `phase` the dynamic energy above idle since the end of the previous phase."""
        energy_fj = self._get_energy_above_idle()
        self._phase_fj[phase] += energy_fj - self._attributed_fj
        self._attributed_fj = energy_fj

    def sample_glitches(self, weight_cycles: int) -> None:
        """Run one cycle, and count its glitch energy for `weight_cycles` cycles."""
        self._glitch_fj += weight_cycles * self._simulator.run_with_glitches()

    def end_period(self) -> PeriodEnergy:
        simulated = self._simulator.get_activity().add(self._start_activity, -1)
        idle_cycles = self._period_cycles - simulated.cycles
        activity = simulated.add(self.idle_activity, idle_cycles / IDLE_CYCLES)
        phase_fj = {"idle": self._idle_fj_per_cycle * self._period_cycles, **self._phase_fj}
        return PeriodEnergy(phase_fj, self._glitch_fj, activity)

    def _get_energy_above_idle(self) -> float:
        return self._simulator.energy_fj - self._idle_fj_per_cycle * self._simulator.cycles
