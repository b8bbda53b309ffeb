"""The plots that commands save."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure

from tritwave_sw.support.files import write_atomically


@contextmanager
def create_figure(path: Path, title: str, size: tuple[float, float]) -> Iterator[Figure]:
    """Yield an empty figure, then save it in the format of `path`'s suffix."""
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title, parse_math=False)
    yield figure
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path)
