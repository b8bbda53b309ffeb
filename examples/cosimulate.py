"""Run a simulated gesture on the RTL, and compare every score with the golden model."""

from pathlib import Path

import tritwave

network = tritwave.load_network(Path(__file__).with_name("waves.safetensors"))
clip = tritwave.open_clip(tritwave.simulate_gesture("left_hand_wave", seconds=1), network)
outcome = tritwave.cosimulate(clip, "tiny")
print(f"{outcome.mismatches} of {len(outcome.scores)} inferences differ")
print(f"at most {max(outcome.cycles)} cycles each")
