"""CSV and NumPy recordings, whose columns, units and codings vary."""

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, ReadOptions, read_recording

ROWS = [[1000, 5, 9, 1], [2500, 127, 0, 0], [4000, 6, 70, 1], [9001, 3, 8, 0], [9002, 40, 7, 1]]
T, X, Y, P = np.array(ROWS).T
CLEAN = "t,x,y,p\n" + "".join("{},{},{},{}\n".format(*row) for row in ROWS)


def read_rows(path, **options):
    recording = read_recording(path, ReadOptions(**options))
    events = Events.join(recording.chunks())
    return np.column_stack([events.t, events.x, events.y, events.on]).tolist(), recording


def format_table(heading, *columns, separator=","):
    rows = [separator.join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([heading, *rows, ""]).lstrip()


@pytest.fixture
def read_csv(tmp_path):
    def read_text(content, **options):
        path = tmp_path / "Events.CSV"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rows(path, **options)

    return read_text


VARIANTS = {
    "windows": ("\ufeff" + CLEAN).replace("\n", "\r\n"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", "  "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "title and empty cells": "Take 3,,,,\n,,,,\n" + CLEAN.replace("\n", ",\n") + ",,,,\n",
    "comments": "# " + CLEAN.replace("4000", "# paused\n#3000,1,1,1\n4000"),
    "no headings": format_table("", X, Y, P, T),
    "other order": format_table("Polarity,Y,X,TimeStamp", P, Y, X, T),
    "an index": format_table(",t,x,y,p", range(5), T, X, Y, P),
    "signs": format_table("t,x,y,p", T, X, Y, 2 * P - 1),
    "words": format_table("t,x,y,p", T, X, Y, ["TRUE" if p else "FALSE" for p in P]),
    "decimal commas": format_table("time (s);x;y;p", T / 1e6, X, Y, P, separator=";").replace(
        ".", ","
    ),
    "nanoseconds": format_table("t_ns,x,y,p", T * 1000, X, Y, P),
    "pandas default header": format_table("0,1,2,3", T, X, Y, P),
    "pandas default header and index": format_table(",0,1,2,3", range(5), T, X, Y, P),
    "pandas default header as floats": format_table("0.0,1.0,2.0,3.0", T, X, Y, P),
    "R default header": format_table('"V1","V2","V3","V4"', T, X, Y, P),
    "Polars default header": format_table("column_0,column_1,column_2,column_3", X, Y, P, T),
    "savetxt default format": format_table("", *([f"{v:.18e}" for v in c] for c in (T, X, Y, P))),
    "E2VID": format_table("240 180", T / 1e6, X, Y, P, separator=" "),
    "v2e": format_table("# This is a text DVS created by v2e", T / 1e6, X, Y, P, separator=" "),
    "grouped us": format_table("t_us;x;y;p", [f"{t:,}" for t in T], X, Y, P, separator=";"),
    "units row": format_table("t,x,y,p\nms,px,px,-", T / 1000, X, Y, P),
    "latin-1": format_table("Time [\u00b5s],x,y,p", T, X, Y, P).encode("latin-1"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_csv_reads_like_the_clean_file(read_csv, variant):
    rows, recording = read_csv(VARIANTS[variant])
    assert rows == ROWS
    assert not any("truncated" in note for note in recording.notes)


@pytest.mark.parametrize("heading", ["t_us;x;y;p", ""])
@pytest.mark.parametrize("mark", ",. '\xa0")
def test_thousands_separators(read_csv, heading, mark):
    times = T * 200  # from 200,000, which alone could be a decimal, to 1,800,400
    formatted = [f"{time:,}".replace(",", mark) for time in times]
    rows, _ = read_csv(format_table(heading, formatted, X, Y, P, separator=";"))
    assert rows == np.column_stack([times, X, Y, P]).tolist()


def test_assumptions_are_noted(read_csv):
    notes = " ".join(read_csv(format_table("", T, X, Y, P).rstrip())[1].notes)
    for assumed in ("read as t,x,y,p (--columns)", "microseconds (--time-unit)", "truncated"):
        assert assumed in notes


def test_options_define_the_layout(read_csv):
    content = format_table("", Y, T / 1000, T, P, X)
    rows, recording = read_csv(content, columns="y,t,_,p,x", time_unit="ms", sensor=(200, 100))
    assert (rows, recording.size) == (ROWS, (200, 100))


def test_without_polarity_every_event_is_on(read_csv):
    rows, recording = read_csv(format_table("timestamp,x,y", T, X, Y), swap_polarity=True)
    assert rows == [[*row[:3], 1] for row in ROWS]
    assert not recording.has_polarity


def test_a_size_in_the_title_or_the_headings_is_used(read_csv):
    assert read_csv("%geometry:640,480\n" + CLEAN)[1].size == (640, 480)
    assert read_csv(format_table("t,x@320,y@240,on", T, X, Y, P))[1].size == (320, 240)


REFUSALS = {
    "give --time-unit": format_table("t,x,y,p", T / 1e6, X, Y, P),
    "are ambiguous": format_table("", T, T, Y, P),
    "`sign` may be polarity": format_table("t,x,y,sign", T, X, Y, P),
    "none of the columns": format_table("when,x,y,p", T, X, Y, P),
    "polarity must be": format_table("t,x,y,p", T, X, Y, [1, 0, -1, 0, 1]),
    "x = -5 is outside": CLEAN.replace(",5,", ",-5,"),
    "x = 65541 is outside": CLEAN.replace(",5,", ",65541,"),
    "not an integer pixel": CLEAN.replace(",5,", ",5.5,"),
    "line 4: '#DIV/0!'": CLEAN.replace("4000", "#DIV/0!"),
    "line 4: 'NaN'": CLEAN.replace("4000", "NaN"),
    "line 1: '#N/A'": format_table("", T, X, Y, P).replace("1000", "#N/A"),
    "line 4 has 5 values": CLEAN.replace("4000", "4,000"),
    "rounded by a spreadsheet": CLEAN.replace("9002", "1.60568E+15"),
    "%g": format_table("t,x,y,p", [f"{t + 10**9:g}" for t in T * 10], X, Y, P),
    "time jumps ahead": CLEAN.replace("9002", str(10**14)),
    "not a text file": "a\0b\n",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_invalid_csv_is_refused(read_csv, message):
    with pytest.raises(InputError, match=message):
        read_csv(REFUSALS[message])


def test_the_time_unit_may_not_contradict_a_heading(read_csv):
    with pytest.raises(InputError, match="contradicts"):
        read_csv(format_table("t_us,x,y,p", T, X, Y, P), time_unit="ms")


@pytest.mark.parametrize(("mark", "scale"), [("point", 1000), ("comma", 1)])
def test_ambiguous_comma_needs_the_decimal_mark_option(read_csv, mark, scale):
    content = format_table("t_ms;x;y;p", [f"{t:,}" for t in T], X, Y, P, separator=";")
    with pytest.raises(InputError, match="1,000 is ambiguous"):
        read_csv(content)
    assert [row[0] for row in read_csv(content, decimal_mark=mark)[0]] == list(T * scale)


def test_a_later_row_resolves_an_ambiguous_comma(read_csv):
    t = np.arange(998_000, 1_000_100)
    x, y = t % 128, t % 127
    grouped = format_table("t;x;y", [f"{time:,}" for time in t], x, y, separator=";")
    decimal = format_table("t_ms;x;y", [f"{time / 1000:.3f}" for time in t], x, y, separator=";")
    for content in (grouped, decimal.replace(".", ",")):
        assert [row[0] for row in read_csv(content)[0]] == list(t)


def test_one_round_number_in_exponent_notation_is_not_rounding(read_csv):
    rows, _ = read_csv("t,x,y\n14999999,1,2\n1.5e+07,3,4\n15000001,5,6\n")
    assert [row[0] for row in rows] == [14_999_999, 15_000_000, 15_000_001]


def test_nanoseconds_since_1970_are_detected(read_csv):
    rows, _ = read_csv(format_table("t,x,y,p", T * 1000 + 17 * 10**17, X, Y, P))
    assert [row[0] - 17 * 10**14 for row in rows] == list(T)


ARRAYS = {
    "structured": np.rec.fromarrays([X, Y, P == 1, T], names="x,y,p,t"),
    "big-endian": np.rec.fromarrays([T.astype(">u4"), X, Y, P], names="ts,x,y,pol"),
    "plain": np.array(ROWS),
    "column-major": np.asfortranarray(ROWS),
    "transposed": np.array([T, X, Y, P]),
    "tonic's milliseconds": np.column_stack([X, Y, P, T / 1000]),
}


@pytest.mark.parametrize("layout", ARRAYS)
def test_numpy_layouts(tmp_path, layout):
    np.save(tmp_path / "a.npy", ARRAYS[layout])
    np.savez_compressed(tmp_path / "a.npz", events=ARRAYS[layout], label=3)
    assert read_rows(tmp_path / "a.npy")[0] == read_rows(tmp_path / "a.npz")[0] == ROWS


@pytest.mark.parametrize("layout", ARRAYS)
def test_arrays_in_memory(layout):
    assert read_rows(ARRAYS[layout], swap_polarity=True)[0] == [[*r[:3], 1 - r[3]] for r in ROWS]
    assert read_rows(ARRAYS[layout])[0] == ROWS


def test_a_mapping_or_a_list_in_memory():
    assert read_rows({"x": X, "y": Y, "t": T, "p": P, "label": 3})[0] == read_rows(ROWS)[0] == ROWS


@pytest.mark.parametrize("data", [None, (ARRAYS["plain"], 3), np.zeros((2, 8, 8)), {"t": T}])
def test_invalid_data_in_memory_is_refused(data):
    with pytest.raises(InputError, match=r"^array: "):
        read_recording(data)


def test_spikingjelly_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", t=T, x=X, y=Y, p=P, label=3)
    assert read_rows(tmp_path / "a.npz")[0] == ROWS


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{"t": 1}]), "never loaded"),
        (np.zeros((3, 2, 128, 128)), "not a table of events"),
        (np.zeros((0, 4)), "no events"),
        (np.column_stack([T / 1e6, X, Y, P]), "give --time-unit"),
    ],
)
def test_arrays_that_are_refused(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        read_rows(tmp_path / "a.npy")


def test_a_header_that_declares_terabytes_is_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<i8", "fortran_order": False, "shape": (10**12, 4)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="declares 32000000000000 bytes"):
        read_recording(tmp_path / "a.npy")
