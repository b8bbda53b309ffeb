"""`OutputFiles` and its manifest."""

import os

import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.support.outputs import MANIFEST_NAME, OutputFiles

OUTPUTS, FORCED = OutputFiles("sim"), OutputFiles("sim", force=True)


def write_text(outputs, path, text):
    with outputs.write(path) as temporary_path:
        temporary_path.write_text(text)


@pytest.fixture
def path(tmp_path):
    write_text(OUTPUTS, path := tmp_path / "new/out.txt", "first")
    return path


def test_unedited_output_is_replaced(path):
    for text in ("second", "first"):
        write_text(OUTPUTS, path, text)
        assert path.read_text() == text


def test_edit_with_same_size_and_mtime_needs_force(path):
    status = path.stat()
    path.write_text("FIRST")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match="edited"):
        write_text(OUTPUTS, path, "second")
    assert path.read_text() == "FIRST"
    write_text(FORCED, path, "second")
    write_text(OUTPUTS, path, "third")


def test_edit_during_the_run_is_kept(path):
    with pytest.raises(InputError, match="edited"), OUTPUTS.write(path) as temporary_path:
        temporary_path.write_text("second")
        path.write_text("edited")
    assert path.read_text() == "edited"


def test_damaged_manifest_protects_the_file(path):
    path.with_name(MANIFEST_NAME).write_bytes(b'\xff\n["../x", "sim", "0"]\n' + b"[" * 100_000)
    assert OUTPUTS.list_previous(path.parent) == []
    with pytest.raises(InputError, match="did not write"):
        OUTPUTS.check(path)


def test_empty_or_identical_file_is_no_conflict(tmp_path):
    for name, text in (("empty", ""), ("identical", "first")):
        (path := tmp_path / name).write_text(text)
        write_text(OUTPUTS, path, "first")
        write_text(OUTPUTS, path, "second")
        assert path.read_text() == "second"


def test_force_replaces_a_link_and_not_its_target(path):
    (link := path.with_name("link")).symlink_to(path)
    with pytest.raises(InputError, match="symbolic link"):
        OUTPUTS.check(link)
    write_text(FORCED, link, "second")
    assert (link.read_text(), path.read_text()) == ("second", "first")


def test_invalid_locations_are_refused_even_with_force(path):
    os.mkfifo(fifo := path.with_name("fifo"))
    for paths in ([path.parent], [fifo], [path / "child"], [path, path.parent / "../new/out.txt"]):
        with pytest.raises(InputError):
            FORCED.check(*paths)


def test_only_write_partial_keeps_the_output_of_a_failed_run(path):
    for write, expected in ((OUTPUTS.write, "first"), (OUTPUTS.write_partial, "partial")):
        with pytest.raises(KeyboardInterrupt), write(path) as temporary_path:
            temporary_path.write_text("partial")
            raise KeyboardInterrupt
        assert path.read_text() == expected
        OUTPUTS.check(path)
