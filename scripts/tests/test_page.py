"""The page of `sim --html`, in Chromium."""

import json
from base64 import b64decode
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

import tritwave
from tritwave.cli import main
from tritwave.reports.page import write_page
from tritwave.reports.page.pictures import COLOURS
from tritwave_sw.events import Events
from tritwave_sw.images import Images
from tritwave_sw.images.clip import open_image_clip
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.ir.polynomial import PolynomialInput
from tritwave_sw.reference import golden
from tritwave_tb.cosim.options import TRACED_WINDOW_COUNT
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.simulators.toolchain import get_verilator_toolchain
from tritwave_tb.stimulus.blob_detector import build_blob_detector

WAVES = tritwave.load_network(Path(__file__).parents[2] / "examples/waves.safetensors")
WAVE = tritwave.simulate_gesture("left_hand_wave", seconds=1)
TINY = tritwave.load_config("tiny")


@pytest.fixture(scope="module")
def browser(program):
    get_verilator_toolchain()  # its installer cannot run inside Playwright's event loop
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=offline)


@pytest.fixture
def open_page(browser):
    page, errors, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    yield lambda path: page.goto(path.absolute().as_uri()) and page
    page.close()
    assert not errors
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def decode_image(image):
    return imread(BytesIO(b64decode(image.get_attribute("src").partition(",")[2])))[..., :3]


def match_colour(image, colour):
    return (abs(decode_image(image) - to_rgb(colour)) < 0.01).all(-1)


def read_score_table(page):
    rows = page.locator("#classes tr").all()
    return [row.locator("td").all_text_contents() for row in rows]


def has_red_band(page):
    return match_colour(page.locator("#scores"), (1, 0.7, 0.7)).mean() > 0.01


def test_page_shows_rtl_scores_frames_and_cycles(open_page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, file = ("</script><b>", "{{ 7 * 7 }}", "a \"b\" & 'c'"), "<i>wave.npz"
    network, events = replace(WAVES, classes=names, description="<b>"), Events.join(WAVE.chunks())
    tritwave.save_network(network, Path("n.safetensors"))
    np.savez(file, t=events.t, x=events.x, y=events.y, p=events.on)
    options = "--network n.safetensors --config tiny --sensor 128x128 --json --html out/run.html"
    assert main(["sim", file, *options.split()]) == 0
    run, page = json.loads(capsys.readouterr().out), open_page(Path("out/run.html"))
    assert page.inner_text("h1") == file and not page.locator("b").count()
    assert page.inner_text("#status").startswith("11 of 11 inferences match")
    assert not has_red_band(page)
    expect(page.locator("#slider")).not_to_have_value("0", timeout=60_000)  # autoplay

    recording = tritwave.read_recording(file, tritwave.ReadOptions(sensor=(128, 128)))
    frames = list(tritwave.open_clip(recording, network).frames())
    steps = [step for step in golden.run(network, frames) if step.scores is not None]
    for index in (0, 7):
        page.fill("#slider", str(index))
        expect(page.locator("#play")).to_have_text("Play")
        step, figures = steps[index], page.locator("figure")
        assert read_score_table(page) == [
            [n, str(s), str(s)] for n, s in zip(names, step.scores, strict=True)
        ]
        on, off = (match_colour(page.locator("#frame"), COLOURS[name]) for name in ("on", "off"))
        assert on.any() and np.array_equal(on * 1 - off, frames[step.frame - 1])
        empty, skipped = (
            match_colour(figures.first.locator("img"), COLOURS[name])
            for name in ("empty", "skipped")
        )
        assert np.array_equal(empty | skipped, ~step.outputs[0].any(0))
        assert f"\n{skipped.sum()} skipped" in figures.first.inner_text()
        cycles = sum(int(text.split()[0]) for text in figures.locator("output").all_inner_texts())
        assert 0 <= run["cycles"][index] - cycles < 10


def test_page_shows_skipped_windows_vote_and_interrupt(pixel_run, open_page, tmp_path):
    assert main(["sim", *pixel_run, "--config=tiny", "--html", str(tmp_path / "run.html")]) == 0
    page = open_page(tmp_path / "run.html")
    assert "3 skipped as idle" in page.inner_text("#status.right") and not has_red_band(page)
    assert page.inner_text("#summary") == "Vote: right. Gesture interrupts: 2."
    for index, expected in {
        0: "activity: 1\ngesture: none\ninterrupt: no",
        1: "activity: 1\ngesture: right\ninterrupt: raised",
        7: "activity: 1, rejected\ngesture: none\ninterrupt: no",
        4: "activity: 0, idle\ngesture: right\ninterrupt: no",
    }.items():
        page.fill("#slider", str(index))
        assert page.inner_text("#decision") == expected
    assert read_score_table(page)[0][1:] == ["none", "none"]


@pytest.fixture(scope="module")
def mismatched_outcome():
    """The core is given a classifier with one row negated. No layer is traced."""
    *layers, last = WAVES.layers
    last = replace(last, weights=last.weights * np.array([1, -1, 1], np.int8)[:, None, None])
    program = tritwave.compile_network(replace(WAVES, layers=(*layers, last)), TINY)
    (outcome,) = Bench(TINY).run([Case(tritwave.open_clip(WAVE, WAVES), program=program)])
    return outcome


def test_page_shows_mismatch(mismatched_outcome, open_page, tmp_path):
    write_page(mismatched_outcome, tmp_path / "run.html")
    page = open_page(tmp_path / "run.html")
    page.fill("#slider", "0")
    assert "First mismatch: window 2, layer 5, class 1" in page.inner_text("#status.wrong")
    assert page.inner_text("tr.wrong").startswith("right_hand_wave")
    _, rtl, model = read_score_table(page)[1]
    assert int(rtl) == -int(model) and has_red_band(page)


def test_page_size_is_bounded(mismatched_outcome, open_page, tmp_path):
    """The outcome repeats a short run's results."""
    clip = tritwave.open_clip(WAVE, replace(WAVES, input=replace(WAVES.input, fps=4400)))
    long = replace(
        mismatched_outcome,
        clip=clip,
        decisions=mismatched_outcome.decisions * 199,
        layers=mismatched_outcome.layers * 199,
    )
    write_page(long, tmp_path / "run.html")
    assert clip.inferences > 2000 and (tmp_path / "run.html").stat().st_size < 1e6
    assert f"the first {TRACED_WINDOW_COUNT} windows play" in open_page(
        tmp_path / "run.html"
    ).inner_text("small")


def test_page_shows_sign_of_summed_time_bins(mismatched_outcome, open_page, tmp_path):
    """The outcome is another network's, since only the frames are checked."""
    limits = {"mix": ((1,),) * 4, "lo": (0,) * 4, "hi": (1,) * 4}
    encoder = PolynomialInput(fps=240, frames=16, stride=16, width=32, height=32, **limits)
    clip = tritwave.open_clip(WAVE, replace(WAVES, input=encoder))
    write_page(replace(mismatched_outcome, clip=clip), tmp_path / "run.html")
    page = open_page(tmp_path / "run.html")
    page.fill("#slider", "1")
    counts = sum(list(clip.frames())[62:64])
    assert counts.max() > 1
    assert np.array_equal(match_colour(page.locator("#frame"), COLOURS["on"]), counts > 0)


def test_cosimulate_writes_page(open_page, tmp_path):
    tritwave.cosimulate(tritwave.open_clip(WAVE, WAVES), TINY, html=tmp_path / "run.html")
    expect(open_page(tmp_path / "run.html").locator("figure img[src]")).to_have_count(4)


@pytest.mark.parametrize("arguments", ["--html wave.npy", "a.npy b.npy --html run.html"])
def test_html_option_requires_one_recording_and_html_suffix(arguments, capsys):
    assert main(["sim", *arguments.split()]) == 2
    assert "--html takes" in capsys.readouterr().err


def test_detection_page_draws_the_boxes_over_the_frame(open_page, tmp_path):
    network = build_blob_detector(
        ImageInput(3, 6, 9, (tuple(np.repeat([0, -1, 1, 2], 64).tolist()),))
    )
    base = replace(tritwave.load_config("detect"), export=True, ports=("stream",))
    frames = np.zeros((2, 3, 6, 9), np.uint8)
    frames[0, :, 2:4, 6:8] = 64
    clip = open_image_clip(Images.from_frames("frames", frames), network)
    (outcome,) = Bench(tritwave.fit(network, base)).run([Case(clip)])
    write_page(outcome, tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    page.locator("#slider").fill("0")
    expect(page.locator("#boxes td")).to_have_text(["<off>", "0.88", "5", "2", "4", "2"])
    assert np.array_equal(decode_image(page.locator("#frame"))[..., 0] > 0, frames[0, 0] > 0)
    frame = page.locator("#frame").bounding_box()
    script = """shape => {
        const {x, y} = new DOMPoint(shape.getBBox().x, shape.getBBox().y)
            .matrixTransform(shape.getScreenCTM());
        return [x, y];
    }"""
    pixel = frame["width"] / 9  # the frame is centred in a square
    expected = frame["x"] + 5 * pixel, frame["y"] + (1.5 + 2) * pixel
    assert page.locator("#overlay rect").evaluate(script) == pytest.approx(expected, abs=1)
    page.locator("#slider").fill("1")
    expect(page.locator("#overlay rect")).to_have_count(0)
    expect(page.locator("#decision")).to_contain_text("idle")
