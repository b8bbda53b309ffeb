import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.datasets import cache_key, load_cached_grids, open_dataset
from tritwave_sw.datasets.event_cache import load_cached_events
from tritwave_sw.events import ReadOptions
from tritwave_sw.events.writers import WRITERS, generate_random_events
from tritwave_sw.frames.builder import View, build_grids
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.network import FrameInput

STAGE = FrameInput(width=10, height=10)  # a frame does not fill its last byte


@pytest.fixture
def write_clip(tmp_path):
    def write(count):
        (tmp_path / "set/up").mkdir(parents=True, exist_ok=True)
        WRITERS["npy.npy"](tmp_path / "set/up/a.npy", generate_random_events(count, 1, side=10))
        return open_dataset(tmp_path / "set").clips[0]

    return write


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def load_cached():
    return lambda clip, stage=STAGE, view=None: load_cached_grids([clip], stage, view)[0]


def build_expected(clip):
    return np.array(list(build_grids(clip.open(), STAGE, View(10, 10))))


@pytest.mark.parametrize("frames", [slice(None), slice(3, 11), slice(-2, 99), slice(9, 4)])
def test_slices_equal_built_frames(write_clip, load_cached, frames):
    clip = write_clip(2000)
    assert np.array_equal(load_cached(clip)[frames], build_expected(clip)[frames])


@pytest.mark.parametrize("get_cached", [load_cached_grids, load_cached_events])
def test_clip_in_use_stays_in_the_cache_root_over_the_limit(
    write_clip, get_cached, cache_directory, monkeypatch
):
    monkeypatch.setenv("TRITWAVE_CACHE_GB", "0")
    (entry,) = get_cached([write_clip(2000)], STAGE)
    assert entry.path.is_relative_to(cache_directory) and entry.path.exists()


def test_a_cached_clip_is_not_read_again(write_clip, load_cached):
    clip = write_clip(2000)
    assert load_cached(clip) == load_cached(replace(clip, open=None))


def test_changed_settings_miss_the_cache(write_clip, load_cached, tmp_path):
    clip = write_clip(2000)
    first = load_cached(clip)[:]
    assert len(load_cached(clip, replace(STAGE, fps=60))) == 59
    assert np.array_equal(load_cached(clip, view=ViewOptions(flip_x=True))[:], first[..., ::-1])
    swapped = open_dataset(tmp_path / "set", ReadOptions(swap_polarity=True)).clips[0]
    assert np.array_equal(load_cached(swapped)[:], -first)
    rewritten = write_clip(3000)
    assert np.array_equal(load_cached(rewritten)[:], build_expected(rewritten))


@pytest.mark.parametrize("get_cached", [load_cached_grids, load_cached_events])
def test_edit_with_same_size_and_mtime_misses_the_cache(write_clip, get_cached):
    clip = write_clip(2000)
    before, status = get_cached([clip], STAGE)[0].path.read_bytes(), clip.path.stat()
    events = np.load(clip.path)
    events["p"][-500:] ^= True
    np.save(clip.path, events)
    os.utime(clip.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert clip.path.stat().st_size == status.st_size
    assert get_cached([clip], STAGE)[0].path.read_bytes() != before


@pytest.mark.parametrize("name", ["clip.py", "events/formats/jaer.py", "datasets/event_cache.py"])
def test_source_change_alters_the_code_digest(name, tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns("*.safetensors", "__pycache__")
    package = shutil.copytree(cache_key.PACKAGE_DIRECTORY, tmp_path / "package", ignore=ignore)
    monkeypatch.setattr(cache_key, "PACKAGE_DIRECTORY", package)
    before = cache_key.compute_code_digest.__wrapped__()
    (package / name).write_text((package / name).read_text() + "# changed")
    assert cache_key.compute_code_digest.__wrapped__() != before


@pytest.mark.parametrize("byte_count", [0, 5, 100])
def test_truncated_entry_is_rebuilt(write_clip, load_cached, byte_count):
    clip = write_clip(2000)
    path = load_cached(clip).path
    path.write_bytes(path.read_bytes()[:byte_count])
    assert np.array_equal(load_cached(clip)[:], build_expected(clip))
