"""Reading libraries, and getting those of a process."""

import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tritwave.flow.asic import pdk_files
from tritwave.flow.asic.liberty import compute_truth_table, read_library
from tritwave.flow.asic.mapping import Mapping
from tritwave.flow.asic.pdk_files import get_pdk_files, read_digests
from tritwave.flow.asic.sram_model import Sram
from tritwave_sw.errors import InputError, ToolError

HEAD = """library (toy) { /* other units than ASAP7's, and swapped axes */
  time_unit : "1ns"; capacitive_load_unit (1, pf); leakage_power_unit : "1nW"; nom_voltage : 1.8;
  lu_table_template (t) {
    variable_1 : total_output_net_capacitance; variable_2 : input_net_transition;
    index_1 ("0.001, 0.003"); index_2 ("0.1, 0.2, 0.4");
  }
"""
INVERTER = """cell (NOT) { area : 4; cell_leakage_power : 2;
    pin (A) { direction : input; capacitance : 0.002; }
    pin (Y) { direction : output; function : "A'";
      timing () { related_pin : "A"; timing_sense : negative_unate;
        cell_rise (t) { values ("1, 2, 4", \\
                                "3, 4, 6"); }
        rise_transition (scalar) { values ("0.5"); }
  } } }
"""


@pytest.mark.parametrize(
    ("function", "rows"),
    [("A B'", [1, 5]), ("!(A + B) & C", [4]), ("A | B * C", [1, 3, 5, 6, 7]), ("A ^ B C", [5, 6])],
)
def test_functions_follow_liberty_precedence(function, rows):
    assert compute_truth_table(function, "ABC").nonzero()[0].tolist() == rows


def test_units_and_axes_are_converted(tmp_path):
    hostile = INVERTER.replace("(NOT)", '("x); shell")')
    (file := tmp_path / "toy.lib").write_text(HEAD + INVERTER + hostile + "}")
    library = read_library([file])
    (cell,) = library.cells.values()
    (arc,) = cell.outputs["Y"].arcs
    assert (library.volts, cell.area) == (1.8, 4)
    assert (cell.leakage, cell.inputs["A"].capacitance) == pytest.approx((2000, 2))
    assert (arc.source_edges, arc.edge) == ((1,), 0)
    assert arc.delay([100, 300, 600], [1, 2, 5]) == pytest.approx([1000, 4000, 10_000])
    assert arc.slew(123, 45) == pytest.approx(500)
    with pytest.raises(InputError, match=r"toy\.lib: no buffer"):
        Mapping(library)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "syntax error"),
        (b"module top; endmodule", "syntax error at 'module"),
        ((HEAD + INVERTER).encode(), "syntax error"),
        (b"library (x) { }", "'capacitive_load_unit' is missing"),
        (gzip.compress(HEAD.encode())[:40], "not a usable"),
    ],
)
def test_invalid_library_error_names_the_file(content, message, tmp_path):
    if content is not None:
        (tmp_path / "bad.lib").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.lib: .*{message}"):
        read_library([tmp_path / "bad.lib"])


def test_negative_sram_parameter_is_rejected():
    with pytest.raises(InputError, match="read_fj_per_bit"):
        Sram(read_fj_per_bit=-1)


@pytest.mark.parametrize(("pdk", "file_count"), [("asap7", 3), ("sg13g2", 29)])
def test_pinned_digests_match_pdk_files(pdk, file_count, data, monkeypatch):
    monkeypatch.setenv("TRITWAVE_DATA", str(data))
    digests = read_digests(pdk)
    assert len(digests) == file_count
    for path, (name, digest) in zip(get_pdk_files(pdk), digests.items(), strict=True):
        content = path.read_bytes()
        content = content if name.endswith(".gz") else gzip.decompress(content)
        assert hashlib.sha256(content).hexdigest() == digest


def format_cell(name, attributes, state, inputs, area=1):
    pins = "".join(f"pin ({pin}) {{ direction : input; }}" for pin in inputs.split())
    output = 'pin (Q) { direction : output; function : "%s"; }' % ("IQ" if state else "A")
    return f"cell ({name}) {{ area : {area}; {attributes} {state} {pins} {output} }}"


@pytest.mark.parametrize(
    "attribute",
    [
        'is_isolation_cell : "true";',
        "is_level_shifter : true;",
        "always_on : true;",
        "retention_cell : balloon;",
        "dont_use : true;",
    ],
)
def test_special_purpose_cells_are_not_selected(attribute, tmp_path):
    latch = 'latch (IQ, IQN) { enable : "G"; data_in : "D"; }'
    cells = [
        format_cell("BUFFER", "", "", "A", area=9),
        format_cell("SPECIAL_BUFFER", attribute, "", "A"),
        format_cell("LATCH", "", latch, "G D", area=9),
        format_cell("SPECIAL_LATCH", attribute, latch, "G D"),
    ]
    (file := tmp_path / "toy.lib").write_text(HEAD + INVERTER + "".join(cells) + "}")
    mapping = Mapping(read_library([file]))
    assert mapping.latch.name == "LATCH" and "SPECIAL" not in mapping.stubs


def test_sg13g2_cells_are_selected_by_function(sg13g2):
    mapping = sg13g2.mapping
    assert mapping.flip_flop.name == "sg13g2_dfrbpq_1"
    assert mapping.clock_gate.name == "sg13g2_slgcp_1"  # `dont_use`, with a test pin
    assert "sg13g2_sdfbbp_1" not in mapping.library.cells  # `dont_use`


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A directory, and its URL on a local server."""
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("TRITWAVE_DATA", raising=False)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield tmp_path, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_library_is_downloaded_once_and_verified(host, monkeypatch):
    (directory, url), digests = host, {"lib/a.lib": hashlib.sha256(b"cells").hexdigest()}
    monkeypatch.setattr(pdk_files, "PDK_URLS", {"sg13g2": url})
    monkeypatch.setattr(pdk_files, "read_digests", lambda _: digests)
    (directory / "lib").mkdir()
    with pytest.raises(ToolError, match=r"404.*by hand"):
        get_pdk_files("sg13g2")
    (directory / "lib/a.lib").write_bytes(b"<html>")
    with pytest.raises(ToolError, match="SHA-256"):
        get_pdk_files("sg13g2")
    (directory / "lib/a.lib").write_bytes(b"cells")
    (copy,) = get_pdk_files("sg13g2")
    copy.write_bytes(b"damaged")
    assert get_pdk_files("sg13g2") == [copy] and copy.read_bytes() == b"cells"
    (directory / "lib/a.lib").unlink()
    assert get_pdk_files("sg13g2") == [copy]
    monkeypatch.setenv("TRITWAVE_DATA", str(directory / "cache"))
    monkeypatch.setenv("TRITWAVE_CACHE", str(directory / "empty"))
    assert get_pdk_files("sg13g2") == [copy]
