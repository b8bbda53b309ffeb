"""Malformed files and closed pipes end a command without a traceback."""

import os
import subprocess
import sys

import pytest
from safetensors.numpy import save_file

from tritwave.cli import main


def assert_one_short_error(capsys, arguments, expected):
    assert main(arguments) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert expected in message and len(message) < 500


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("units = " + "[" * 5000 + "]" * 5000, "nested"),
        ("units = " + "{a = " * 200 + "1" + "}" * 200, "nested"),
        ("preset" + ".a" * 900 + " = 1", "nested"),
        ("units = " + "9" * 5000, "not valid TOML"),
        ("units = 0x" + "f" * 5000, "64 bits"),
        ("units = [" + "1," * 5000 + "]", "must be a whole number"),
    ],
    ids=["arrays", "tables", "keys", "decimal", "hexadecimal", "long list"],
)
def test_extreme_toml(text, expected, tmp_path, capsys):
    (path := tmp_path / "config.toml").write_text(text)
    assert_one_short_error(capsys, ["regress", "--config", str(path)], expected)


@pytest.mark.parametrize("depth", [900, 200_000])
def test_nested_json_header(depth, tmp_path, capsys):
    header = '{"version": ' + "[" * depth + "]" * depth + "}"
    save_file({}, path := tmp_path / "network", {"tritwave": header})
    assert_one_short_error(capsys, ["classify", "a.csv", "--network", str(path)], "nested")


@pytest.mark.parametrize("arguments", [["--help"], ["info", "a.csv"]])
def test_closed_pipe_exits_quietly_with_141(arguments, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (tmp_path / "a.csv").write_text("t_us,x,y,p\n0,1,2,1\n1000,3,4,0\n")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", "from tritwave.cli import main; exit(main())", *arguments]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
