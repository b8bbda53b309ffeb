"""No command replaces or deletes the user's files."""

import shutil
from pathlib import Path

import pytest

from tritwave import bundle
from tritwave.cli import generate, main
from tritwave_hw.config_file import format_config

NETWORK = str(Path(__file__).parents[2] / "examples/waves.safetensors")
GENERATE = ["generate", "--config", "tiny", "--out", "out"]
WITH_NETWORK = [*GENERATE, "--network", NETWORK]
RAM, NETWORK_C = Path("out/tritwave_ram.v"), Path("out/tritwave_network.c")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Also replaces Verilog generation, which takes seconds and has its own tests."""
    monkeypatch.chdir(tmp_path)
    names = ("tritwave_core.v", "tritwave_ram.v")
    monkeypatch.setattr(
        bundle, "generate_core_verilog", lambda c: dict.fromkeys(names, format_config(c))
    )
    monkeypatch.setattr(generate, "_count_storage_bits", len)


def read_tree():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def assert_refused(capsys):
    def check(arguments, *expected_parts):
        capsys.readouterr()
        before = read_tree()
        assert main(arguments) == 2
        (message,) = capsys.readouterr().err.splitlines()
        assert all(part in message for part in expected_parts), message
        assert read_tree() == before

    return check


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("sim --junit a.csv b.csv", "a.csv"),
        ("sim --html a.html", "a.html"),
        ("sim --waves", "waves.fst"),
        ("regress --junit a.xml", "a.xml"),
        ("formal --junit a.xml", "a.xml"),
        ("eval --simulated 1 --plot a.png", "a.png"),
        ("learn --class a a.csv --out a.safetensors", "a.safetensors"),
        ("import a.onnx", "a.safetensors"),
        ("report --out .", "tritwave_core.v"),
        ("report --out .", "report.png"),
        ("report --fpga ecp5 --out .", "nextpnr.log"),
        ("sweep fast --out .", "fast.toml"),
        ("sweep fast --out .", "sweep.png"),
        ("generate --config tiny --out .", "tritwave.c"),
        ("generate --config tiny --out .", "tritwave_ram.v"),
        ("generate --config tiny --out .", "tritwave_network.c"),
    ],
)
def test_foreign_file_is_refused(assert_refused, command, name, monkeypatch):
    monkeypatch.setattr(bundle, "generate_core_verilog", pytest.fail)
    Path(name).write_text("the user's data")
    assert_refused(command.split(), name, "--force")


@pytest.mark.parametrize(
    "command",
    [
        "sim --junit config.toml config.toml",
        "sim --junit link --config fit:config.toml",
        "regress --junit config.toml --config link",
        "import a.onnx --check config.toml --out config.toml",
        "generate --config fit:config.toml --out .",
    ],
)
def test_input_is_refused_even_with_force(assert_refused, command):
    Path("config.toml").write_text('preset = "fast"\n')
    Path("link").symlink_to("config.toml")
    assert_refused([*command.split(), "--force"], "is an input")


def test_generate_keeps_its_input_config(assert_refused):
    Path("config.toml").write_text(text := '# my core\npreset = "tiny"\n')
    for _ in range(2):
        assert main(["generate", "--config", "config.toml", "--out", "."]) == 0
    assert Path("config.toml").read_text() == text and Path("tritwave_core.v").exists()
    assert_refused(["generate", "--out", "."], "config.toml")


def test_generate_replaces_its_own_output_in_a_moved_directory():
    assert main([*GENERATE, "--out", "first"]) == 0
    shutil.move("first", "out")
    before = RAM.read_text()
    assert main([*GENERATE, "--config", "compact"]) == 0
    assert RAM.read_text() != before


def test_generate_keeps_a_replaced_ram_while_it_fits(assert_refused):
    assert main(GENERATE) == 0
    RAM.write_text("// vendor macros")
    assert main(WITH_NETWORK) == 0 and NETWORK_C.exists()
    assert_refused([*GENERATE, "--config", "compact"], "tritwave_ram.v", "edited")
    assert RAM.read_text() == "// vendor macros"
    assert main([*GENERATE, "--force"]) == 0
    assert RAM.read_text() != "// vendor macros"


def test_generate_deletes_only_unedited_stale_files(assert_refused):
    assert main(WITH_NETWORK) == 0 and NETWORK_C.exists()
    (notes := Path("out/notes.txt")).write_text("notes")
    assert main(GENERATE) == 0 and not NETWORK_C.exists()
    assert main(WITH_NETWORK) == 0
    NETWORK_C.write_text("/* edited */")
    assert_refused(GENERATE, NETWORK_C.name, "edited")
    assert main([*GENERATE, "--force"]) == 0
    assert not NETWORK_C.exists() and notes.exists()


def test_report_does_not_replace_the_output_of_generate(assert_refused):
    assert main(GENERATE) == 0
    assert_refused(["report", "--out", "out"], "output of `generate`")


def test_generate_refuses_a_clock_below_the_worst_case(assert_refused):
    arguments = [*GENERATE, "--config", "compact"]
    for options in ([], ["--rtc-hz", "32768"]):
        assert_refused([*arguments, "--clock-hz", "1000000", *options], "--clock-hz", "too slow")
    assert_refused([*arguments, "--fps", "3000"], "--clock-hz", "too slow")
    assert main([*arguments, "--clock-hz", "2000000"]) == 0
