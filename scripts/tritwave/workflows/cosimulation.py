"""Co-simulating several recordings, in one simulator or on parallel workers."""

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain
from pathlib import Path
from threading import RLock
from typing import Any

from tqdm import tqdm

from tritwave_hw.compiler import choose_config, compile_network
from tritwave_hw.config import Config
from tritwave_hw.target.audio import get_default_port
from tritwave_sw.audio import Audio
from tritwave_sw.audio.example import create_seeded_noise
from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, Recording
from tritwave_sw.images.read import Images, create_seeded_images
from tritwave_sw.ir.audio import SAMPLE_RATE, AudioInput
from tritwave_sw.ir.detection import Detection
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network import Network
from tritwave_sw.support.junit import TestResult, record_junit
from tritwave_sw.support.outputs import OutputFiles
from tritwave_sw.support.workers import Workers
from tritwave_tb.cosim.options import adapt_config_to_port
from tritwave_tb.cosim.outcome import Outcome
from tritwave_tb.cosim.runner import Bench, Case, build_case

from .clips import ClipOpener

_DETECTOR_EXAMPLE_US = 500_000
_MAX_BATCH_SIZE = 8  # recordings that a worker simulates after loading the network once


@dataclass(frozen=True)
class Cosimulation:
    """The options of `tritwave sim`."""

    recordings: Sequence[str]  # an example is used if this is empty
    opener: ClipOpener
    config_name: str
    port: str | None  # None for the default
    waves_path: Path | None
    html_path: Path | None

    def run(
        self,
        workers: Workers,
        junit_path: Path | None,
        outputs: OutputFiles,
        on_outcome: Callable[[Outcome], None],
    ) -> list[TestResult]:
        """Return a test result for each recording."""
        network = self.opener.network
        config = choose_config(self.config_name, network)
        config = adapt_config_to_port(config, self._choose_port(config))
        bench = Bench(config, waves=self.waves_path, keep_outputs=bool(self.html_path))
        compile_network(network, config)  # rejects a network that does not fit, before any reading
        if self.html_path:
            from ..reports.page import check_page_support

            check_page_support(network)
        cases = self._make_cases(bench, self.recordings or [open_example(network)])
        frame_count = sum(case.clip.frame_count for case in cases)
        tqdm.set_lock(RLock())  # its default lock starts a process to track a semaphore
        with (
            record_junit(junit_path, outputs) as test_results,
            outputs.write_partial(self.waves_path) as waves_path,
            tqdm(total=frame_count, unit="frame", leave=False, delay=0.5, disable=None) as progress,
            closing(
                self._run_cases(replace(bench, waves=waves_path), cases, workers, progress.update)
            ) as outcomes,
        ):
            for outcome in outcomes:
                progress.clear()
                on_outcome(outcome)
                if self.html_path:
                    _write_page(outcome, self.html_path, outputs)
                name = outcome.clip.name
                test_results.append(TestResult(self.config_name, name, _describe_failure(outcome)))
        return test_results

    def _make_cases(
        self, bench: Bench, sources: Sequence[Path | str | Recording | Images | Audio]
    ) -> list[Case]:
        port = self._choose_port(bench.config)
        return [build_case(self.opener.open_clip(source), bench, port) for source in sources]

    def _choose_port(self, config: Config) -> str:
        return self.port or (get_default_port(config) if config.frontend == "audio" else "stream")

    def _run_cases(
        self, bench: Bench, cases: list[Case], workers: Workers, on_frames: Callable[..., object]
    ) -> Generator[Outcome]:
        if workers.is_serial or not self.recordings:
            yield from bench.run(cases, on_frames)
            return
        if self.waves_path:
            raise InputError("--waves takes one simulator: omit --jobs and --cluster")
        paths = [Path(source).absolute() for source in self.recordings]
        size = 1 if workers.cluster else min(-(-len(paths) // workers.jobs), _MAX_BATCH_SIZE)
        batches = list(batched(paths, size, strict=False))
        results = workers.map(partial(self._run_batch, bench), batches)
        for outcome, case in zip(chain.from_iterable(results), cases, strict=True):
            on_frames(case.clip.frame_count)
            yield replace(outcome, clip=case.clip)

    def _run_batch(self, bench: Bench, paths: Sequence[Path]) -> list[Any]:
        """Run in a worker. The outcomes omit their clips, which cannot be pickled."""
        outcomes: Iterator[Any] = bench.run(self._make_cases(bench, paths))
        return [replace(outcome, clip=None) for outcome in outcomes]


def open_example(network: Network) -> Recording | Images | Audio:
    """Return an input for `network`, and describe it on standard error."""
    from tritwave_sw.datasets import open_example_recording

    if isinstance(network.input, AudioInput):
        print("Playing half a second of seeded noise", file=sys.stderr)
        return create_seeded_noise(SAMPLE_RATE // 2)
    if isinstance(network.input, ImageInput):
        print("Playing seeded random frames", file=sys.stderr)
        return create_seeded_images(network.input.shape)
    recording, description = open_example_recording()
    if isinstance(network.task, Detection):  # a second takes millions of cycles
        events = Events.join(recording.chunks())
        events = events[events.t < events.t[0] + _DETECTOR_EXAMPLE_US]
        recording = replace(recording, chunks=lambda: iter([events]))
        description = f"the first {_DETECTOR_EXAMPLE_US / 1e6:g} s of {description}"
    print(f"Playing {description}", file=sys.stderr)
    return recording


def _write_page(outcome: Outcome, path: Path, outputs: OutputFiles) -> None:
    from ..reports.page import write_page  # imports matplotlib

    with outputs.write(path) as temporary_path:
        write_page(outcome, temporary_path)
    print(f"Wrote {path}", file=sys.stderr)


def _describe_failure(outcome: Outcome) -> str | None:
    if outcome.difference:
        return str(outcome.difference)
    return f"{outcome.dropped_events} events were dropped" if outcome.dropped_events else None
