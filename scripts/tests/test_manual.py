"""The manual's commands and links."""

import os
import re
import runpy
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tritwave.cli import main, make_parser
from tritwave.gestures import simulate_motion
from tritwave_sw.datasets import list_simulated_gestures
from tritwave_sw.events import Events
from tritwave_sw.training import recipe

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FAST_PAGES = ("formats.md", "integration.md")
# Substitutes for the files that the manual names.
SAMPLE_PATHS = {
    "take.aedat4": "formats/dvs128.aedat4",
    "clap.npy": "gesture/hand_clapping/clap.npy",
    "street.raw": "formats/gen4_evt3.raw",
    "my_gestures": "gesture",
    "N-MNIST": "nmnist",
}
FILE_CONTENTS = {
    "my.toml": 'preset = "tiny"\nbus = "axi4lite"',
    "sram.toml": "read_fj_per_bit = 20",
}


def parse_shell_lines(page):
    text = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", "")
    return [words for line in re.split(r"\n|&&", text) if (words := shlex.split(line, True))]


def find_commands(program, pages=PAGES):
    matches = (
        words[1:] for page in pages for words in parse_shell_lines(page) if words[0] == program
    )
    return sorted(set(map(shlex.join, matches)))


def write_data_sets():
    """Write simulated subjects as `mine`, and in tonic's layout as `data`."""
    for index, clip in enumerate(list_simulated_gestures(2, seconds=1.2)):
        events, (subject, label) = Events.join(clip.open().chunks()), divmod(index, 11)
        tonic = Path("data", ("ibmGestureTrain", "ibmGestureTest")[subject], f"user0{subject}_led")
        mine = Path("mine", {1: "wave", 7: "roll"}.get(label, "other"))
        for directory in (tonic, mine):
            directory.mkdir(parents=True, exist_ok=True)
        np.save(
            tonic / f"{label}", np.column_stack([events.x, events.y, events.on, events.t / 1e3])
        )
        np.savez(mine / f"{index}", t=events.t, x=events.x, y=events.y, p=events.on)


def load_short_recipe(source, load=recipe.load_recipe):
    """Load the recipe with a batch or two for each stage, on one simulated subject."""
    original = load(source)
    simulated = original.simulated and replace(
        original.simulated, clips=1, test_people=1, background_clips=1
    )
    return replace(original, batch=32 if original.stream else 2, epoch=1, simulated=simulated)


@pytest.mark.parametrize("command", find_commands("tritwave"))
def test_documented_command_parses(command):
    assert make_parser().parse_args(shlex.split(command)).run


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name not in FAST_PAGES))
        for page in PAGES
        if find_commands("tritwave", [page])
    ],
)
def test_page_commands_run_in_order(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recipe, "load_recipe", load_short_recipe)
    for name, real in SAMPLE_PATHS.items():
        if any(name in word for words in parse_shell_lines(page) for word in words):
            Path(name).symlink_to(request.getfixturevalue("data") / real)
    for name, text in FILE_CONTENTS.items():
        Path(name).write_text(text)
    if "salute1.npz" in page.read_text():
        for take in (1, 2, 3):
            events = Events.join(simulate_motion(0, take=take, seconds=2).chunks())
            np.savez(f"salute{take}", t=events.t, x=events.x, y=events.y, p=events.on)
    if "word.flac" in page.read_text():
        Path("words/silence").mkdir(parents=True)
        for name in ("word.flac", "words/silence/1.wav"):
            soundfile.write(name, np.zeros(16_000), 16_000)
    if "--data" in page.read_text():
        write_data_sets()
    for program, *words in parse_shell_lines(page):
        if program == "python":
            runpy.run_path(str(ROOT / words[0]), run_name="__main__")
        elif program == "tritwave":
            assert main(words) == 0, words


@pytest.mark.parametrize("command", find_commands("make"))
def test_make_target_calls_valid_command(command):
    make, env = ["make", "-n", *shlex.split(command)], {"PATH": os.environ["PATH"]}
    plan = subprocess.check_output(make, cwd=ROOT, env=env, text=True)
    calls = re.findall(r"^\.venv/bin/(\w+) (.*)", plan.replace("\\\n", ""), re.MULTILINE)
    assert calls
    for program, rest in calls:
        if program == "tritwave":
            make_parser().parse_args(shlex.split(rest.partition("${")[0]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
