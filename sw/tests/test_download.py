"""Downloading, from a server on the loopback interface that misbehaves on request."""

import hashlib
import io
import re
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from tritwave_sw.datasets.download import Archive, fetch_dataset
from tritwave_sw.errors import InputError, ToolError
from tritwave_sw.support import download

CONTENT = np.random.default_rng(0).bytes(300_000)
CUT = 100_000


def pack_archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


BODY = pack_archive({"set/user01/0.npy": CONTENT})
MD5 = hashlib.md5(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Answers each request as the next entry of the server's script says, or else correctly."""

    def do_GET(self):
        action = self.server.script.pop(0) if self.server.script else "serve"
        range_match = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(range_match[1]) if range_match else 0
        self.server.starts.append(start)
        if isinstance(action, int) or start >= len(BODY):
            return self.send_error(action if isinstance(action, int) else 416)
        if action == "hang up":
            return None
        full_bodies = {"page": b"<html>Are you a robot?</html>", "nothing": b"", "no ranges": BODY}
        body, partial = full_bodies.get(action, BODY[start:]), start and action not in full_bodies
        self.send_response(206 if partial else 200)
        if partial:
            self.send_header("Content-Range", f"bytes {start}-{len(BODY) - 1}/{len(BODY)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[:CUT] if action == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setattr(download, "RETRY_DELAYS_S", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.starts = [], []
        server.archive = Archive("set", (f"http://127.0.0.1:{server.server_port}/set",), MD5)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def run_fetch(host, tmp_path):
    def run(*script, **changes):
        host.script[:], host.starts[:] = script, []
        manual_archive = replace(host.archive, directory="original")
        (directory,) = fetch_dataset(tmp_path, [replace(host.archive, **changes)], manual_archive)
        return directory

    return run


def list_names(directory):
    return sorted(path.name for path in directory.iterdir() if path.name != ".tritwave-lock")


@pytest.mark.parametrize(
    ("script", "starts"),
    [
        ((), [0]),
        (("cut", "cut"), [0, CUT, 2 * CUT]),
        (("cut", "no ranges"), [0, CUT]),
        ((503, "hang up", "cut", 503, 503), [0, 0, 0, CUT, CUT, CUT]),
    ],
)
def test_download_resumes_until_complete(run_fetch, host, tmp_path, script, starts):
    assert (run_fetch(*script) / "user01/0.npy").read_bytes() == CONTENT
    assert host.starts == starts
    assert list_names(tmp_path) == ["set"]


def test_second_url_is_used_after_a_bot_challenge(run_fetch, host):
    assert (
        run_fetch("nothing", urls=host.archive.urls * 2) / "user01/0.npy"
    ).read_bytes() == CONTENT


def test_user_files_are_kept(run_fetch, tmp_path):
    (browser_download := tmp_path / "set.tar.gz.part").write_text("in progress")
    (tmp_path / "set").write_text("notes")
    with pytest.raises(InputError, match="is a file"):
        run_fetch()
    (tmp_path / "set").unlink()
    assert run_fetch().is_dir() and browser_download.read_text() == "in progress"


def test_second_run_sends_no_request(run_fetch, host):
    assert run_fetch() == run_fetch()
    assert host.starts == []


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (("page",), "a web page or nothing"),
        (("nothing",), "a web page or nothing"),
        ((403,), "the host refused"),
        ((503, 503, 503), "the download failed"),
    ],
)
def test_failure_explains_manual_download(run_fetch, tmp_path, script, message):
    with pytest.raises(ToolError, match=f"{message}.*\n.*by hand.* as set.tar.gz.*{tmp_path}"):
        run_fetch(*script)
    assert list_names(tmp_path) == []


@pytest.mark.parametrize("script", [("cut", "page"), ("cut", 503, 503, 503)])
def test_partial_download_is_kept(run_fetch, host, script):
    with pytest.raises(ToolError):
        run_fetch(*script)
    assert (run_fetch() / "user01/0.npy").read_bytes() == CONTENT
    assert host.starts == [CUT]


def test_file_without_magic_is_verified_by_sha256(host, tmp_path):
    path, urls = tmp_path / "new/cells.lib", host.archive.urls
    checksum = download.Checksum("sha256", hashlib.sha256(BODY).hexdigest())
    host.script[:] = ["page"]
    with pytest.raises(ToolError, match="SHA-256"), download.download_file(urls, path, checksum):
        pass
    with download.download_file(urls, path, checksum) as downloaded_path:
        downloaded_path.replace(path)
    assert path.read_bytes() == BODY and list_names(path.parent) == ["cells.lib"]


def test_md5_mismatch_unpacks_nothing(run_fetch, tmp_path):
    with pytest.raises(ToolError, match="MD5"):
        run_fetch(md5="0" * 32)
    assert list_names(tmp_path) == []


def test_interrupted_unpacking_is_repeated(run_fetch, tmp_path):
    (tmp_path / "set.tar.gz.tritwave-part").write_bytes(BODY)
    (tmp_path / ".tritwave-tmp-1/set").mkdir(parents=True)
    assert (run_fetch() / "user01/0.npy").read_bytes() == CONTENT
    assert list_names(tmp_path) == ["set"]


@pytest.mark.parametrize("name", ["set", "original"])
def test_manual_archive_is_verified_and_unpacked(run_fetch, host, tmp_path, name):
    (tmp_path / f"{name}.tar.gz").write_bytes(BODY[:CUT])
    with pytest.raises(InputError, match=f"{name}.tar.gz: the MD5 sum"):
        run_fetch()
    (tmp_path / f"{name}.tar.gz").write_bytes(BODY)
    assert [path.name for path in run_fetch().rglob("*.npy")] == ["0.npy"]
    assert host.starts == []
    assert list_names(tmp_path) == [name, f"{name}.tar.gz"]


def test_members_outside_the_directory_are_ignored(run_fetch, tmp_path):
    body = pack_archive({"set/a": b"1", "set/../../b": b"2"})
    (tmp_path / "set.tar.gz").write_bytes(body)
    assert list_names(run_fetch(md5=hashlib.md5(body).hexdigest())) == ["a"]
    assert list_names(tmp_path) == ["set", "set.tar.gz"]
