"""Distributes the clips of an evaluation over processes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain

from numpy.typing import NDArray
from tqdm import tqdm

from ..datasets import LabelledClip
from ..frames.views import ViewOptions
from ..network import Network
from ..reference import golden
from ..support.workers import Workers
from .clip_reader import ClipReader
from .inference import Streaming, get_rejection
from .labels import get_scene_name, resolve_labels
from .metrics import Evaluation
from .outcomes import GestureOutcome, NegativeOutcome, run_gesture, run_negative
from .perturbation import Perturbation

_MAX_LEAD_INS = 32
_MAX_BATCH_SIZE = 12  # consecutive clips of IBM's layout share one pass over their file


@dataclass(frozen=True)
class _Task:
    index: int  # among the clips of its kind; it seeds the noise and selects the onset phase
    clip: LabelledClip
    true_class: int | None = None
    lead_in: Sequence[NDArray] = ()
    returns_lead_in: bool = False


@dataclass(frozen=True)
class _TaskResult:
    outcome: GestureOutcome | NegativeOutcome
    notes: tuple[str, ...]
    lead_in: Sequence[NDArray] = ()


def evaluate(
    network: Network | Streaming,
    clips: Sequence[LabelledClip],
    options: ViewOptions | None = None,
    majority: int = 1,
    *,
    perturbation: Perturbation | None = None,
    jobs: int = 1,
) -> Evaluation:
    """Run every clip, in up to `jobs` processes. The result does not depend on `jobs`.

    For accuracy, each winner is the vote of the last `majority` windows.
    """
    indices, unknown_labels = resolve_labels(network, clips)
    reader = ClipReader(network, options, perturbation)
    negatives = [clip for clip in clips if indices[clip.label] is None]
    gestures = [clip for clip in clips if indices[clip.label] is not None]
    lead_in_step = -(-len(negatives) // _MAX_LEAD_INS)
    # PyTorch runs a float network in threads of its own.
    jobs = min(jobs, len(clips)) if isinstance(network, Network) else 1
    with _start_workers(partial(_run_batch, reader, majority), jobs, len(clips)) as run_tasks:
        results = run_tasks(
            [
                _Task(index, clip, returns_lead_in=index % lead_in_step == 0)
                for index, clip in enumerate(negatives)
            ]
        )
        lead_ins = [result.lead_in for result in results if result.lead_in] or [()]
        results += run_tasks(
            [
                _Task(index, clip, indices[clip.label], lead_ins[index % len(lead_ins)])
                for index, clip in enumerate(gestures)
            ]
        )
    outcomes = [result.outcome for result in results]
    if not any(outcome.winner_counts for outcome in outcomes):
        reader.check_duration(clips[0])
    note_counts = Counter(note for result in results for note in result.notes)
    notes = [f"{count} of {len(clips)} clips: {note}" for note, count in note_counts.items()]
    if unknown_labels:
        notes.append(f"not classes of the network, so negatives: {', '.join(unknown_labels)}")
    if not get_rejection(network).votes:
        notes.append("votes is 0, which disables the gesture interrupt")
    return Evaluation(
        network,
        [outcome for outcome in outcomes if isinstance(outcome, GestureOutcome)],
        [outcome for outcome in outcomes if isinstance(outcome, NegativeOutcome)],
        tuple(dict.fromkeys(clip.label.partition("/")[0] for clip in negatives)),
        tuple(notes),
    )


def _run_batch(reader: ClipReader, majority: int, tasks: Sequence[_Task]) -> list[_TaskResult]:
    with golden.limit_blas_threads():
        return [_run_task(reader, majority, task) for task in tasks]


def _run_task(reader: ClipReader, majority: int, task: _Task) -> _TaskResult:
    network = reader.network
    frames, notes = reader.read_frames(task.clip, task.index)
    if task.true_class is None:
        negative = NegativeOutcome(task.clip.name, get_scene_name(task.clip))
        last_frames = run_negative(network, negative, frames)
        return _TaskResult(negative, notes, last_frames if task.returns_lead_in else ())
    gesture = GestureOutcome(task.clip.name, task.true_class)
    phase = task.index % network.input.stride
    run_gesture(network, gesture, frames, majority, task.lead_in, phase)
    return _TaskResult(gesture, notes)


@contextmanager
def _start_workers(
    run_batch: Callable[[Sequence[_Task]], list[_TaskResult]], jobs: int, task_count: int
) -> Iterator[Callable[[Sequence[_Task]], list[_TaskResult]]]:
    """Yield a function that returns its tasks' results in order. One job needs no process."""
    progress = tqdm(desc="evaluating", total=task_count, unit="clip", disable=None, leave=False)
    with progress, Workers(jobs).open_map() as map_batches:

        def run_tasks(tasks: Sequence[_Task]) -> list[_TaskResult]:
            batch_size = min(len(tasks) // (8 * jobs) + 1, _MAX_BATCH_SIZE)
            batches = batched(tasks, batch_size, strict=False)
            results = []
            for result in chain.from_iterable(map_batches(run_batch, batches)):
                results.append(result)
                progress.update()
            return results

        yield run_tasks
