"""The sensor ports against literal pin values, and the DVS132S's code tables."""

from dataclasses import replace

import pytest
from amaranth import DomainRenamer, Fragment

from tritwave_hw.config import Config
from tritwave_hw.config_file import load_config
from tritwave_hw.rtl.domains import MAIN, PORT
from tritwave_hw.rtl.frontends.sensor.dvs128 import Dvs128Port
from tritwave_hw.rtl.frontends.sensor.dvs132s import Dvs132sPort
from tritwave_hw.rtl.frontends.sensor.evt2 import Evt2Port
from tritwave_hw.rtl.lib.layouts import EventKind
from tritwave_hw.target.scan import get_code_tables
from tritwave_hw.verilog.writer import to_verilog
from tritwave_sw.errors import InputError

WITHOUT_TABLES = Config(ports=("dvs132s",), scan_period_us=0, scan_restart_us=1)
Y_CODES, X_CODES = (
    tuple(range(0x15, 0x15 + 66)),
    (1, 2, 3, 4, 5, *range(0x87, 0x87 + 40), *range(6, 13)),
)
WITH_TABLES = replace(WITHOUT_TABLES, scan_y_codes=Y_CODES, scan_x_codes=X_CODES)


def decode_event(event):
    return "lost" if event.kind == EventKind.LOST.value else (event.x, event.y, event.on)


def test_dvs128_decodes_each_of_15_address_bits(simulate):
    port, events = Dvs128Port(Config()), []
    assert len(port.pins.address) == 15

    async def send_addresses(ctx):
        ctx.set(port.events.ready, 1)
        for address in (0, *(1 << bit for bit in range(15))):
            ctx.set(port.pins.address, address)
            ctx.set(port.pins.req_n, 0)
            (event,) = await ctx.tick().sample(port.events.payload).until(port.events.valid)
            events.append(decode_event(event))
            ctx.set(port.pins.req_n, 1)
            await ctx.tick().until(port.pins.ack_n)

    simulate(DomainRenamer({PORT: MAIN})(port), send_addresses)
    mirrored = [126, 125, 123, 119, 111, 95, 63]
    x_events, y_events = [(x, 127, 1) for x in mirrored], [(127, y, 1) for y in mirrored]
    assert events == [(127, 127, 1), (127, 127, 0), *x_events, *y_events]


def test_evt2_decodes_only_cd_words(simulate):
    port = Evt2Port(Config())
    expected_events = {
        0x0000_0000: (0, 0, 0),
        0x1FC0_0000: (0, 0, 1),  # all timestamp bits
        **{1 << bit: (0, 1 << bit, 0) for bit in range(11)},
        **{0x1000_0000 | 0x800 << bit: (1 << bit, 0, 1) for bit in range(11)},
        **{word_type << 28 | 0x801: None for word_type in range(2, 16)},
    }

    async def send_words(ctx):
        assert not ctx.get(port.events.valid)
        ctx.set(port.pins.tvalid, 1)
        for word, expected in expected_events.items():
            ctx.set(port.pins.tdata, word)
            for ready in (0, 1):
                ctx.set(port.events.ready, ready)
                event = decode_event(ctx.get(port.events.payload))
                assert (event if ctx.get(port.events.valid) else None) == expected, hex(word)
                assert ctx.get(port.pins.tready) == ready

    simulate(port, send_words)


def scan_group(simulate, config, on_mask, off_mask):
    """Return the events of a read-out of one group, with Y code 0x17 and X code 0x87."""
    port, events = Dvs132sPort(config), []
    pins, responses = port.pins, {"y": [0x00, 0x17, 0xB8], "x": [0x00, 0x87, 0xB2]}

    async def respond(ctx):
        ctx.set(port.events.ready, 1)
        ctx.set(pins.on, on_mask)
        ctx.set(pins.off, off_mask)
        read_out_count = 0
        for _ in range(200):
            await ctx.tick()
            if (read_out_count := read_out_count + ctx.get(pins.sample)) == 2:
                break
            for axis, pulse in (("y", pins.yclk & pins.yrst_n), ("x", pins.xclk & pins.xrst_n)):
                if ctx.get(pulse):
                    ctx.set(pins.xydata, responses[axis].pop(0))
            if ctx.get(port.events.valid):
                events.append(decode_event(ctx.get(port.events.payload)))
        assert read_out_count == 2 and responses == {"y": [], "x": []}

    simulate(DomainRenamer({PORT: MAIN})(port), respond)
    return events


@pytest.mark.parametrize(
    ("pixel_order", "expected"),
    [
        ((0, 1, 2, 3), [(4, 10, 1), (5, 10, 0), (4, 11, 0), (5, 11, 1)]),
        ((1, 0, 3, 2), [(5, 10, 1), (4, 10, 0), (5, 11, 0), (4, 11, 1)]),
        ((2, 3, 0, 1), [(4, 11, 1), (5, 11, 0), (4, 10, 0), (5, 10, 1)]),
        ((3, 2, 1, 0), [(5, 11, 1), (4, 11, 0), (5, 10, 0), (4, 10, 1)]),
    ],
)
def test_dvs132s_supports_pixel_order_of_each_origin(simulate, pixel_order, expected):
    config = replace(WITH_TABLES, scan_pixels=pixel_order)
    assert scan_group(simulate, config, 0b1001, 0b0110) == expected


def test_dvs132s_reports_on_and_off_together_as_lost(simulate):
    assert scan_group(simulate, WITH_TABLES, 0b0011, 0b0110) == [(4, 10, 1), "lost", (4, 11, 0)]


def test_simulation_codes_are_four_of_eight():
    tables = get_code_tables(WITHOUT_TABLES, simulation=True)
    assert (len(set(tables["y"])), len(set(tables["x"]))) == (66, 52)
    assert {code.bit_count() for code in tables["y"] + tables["x"]} == {4}
    assert not {0xB8, 0xB2} & {*tables["y"], *tables["x"]}
    assert 0x17 in tables["y"] and 0x87 in tables["x"]


def test_simulation_uses_configured_tables():
    assert get_code_tables(WITH_TABLES, simulation=True) == {"y": Y_CODES, "x": X_CODES}


@pytest.mark.parametrize("field", ["scan_y_codes", "scan_x_codes"])
def test_dvs132s_without_table_elaborates_only_for_simulation(field):
    port = Dvs132sPort(replace(WITH_TABLES, **{field: None}))
    with pytest.raises(InputError, match=rf"set {field} \(\d+ bytes\) in"):
        Fragment.get(port, None)
    with pytest.raises(InputError, match=field):
        to_verilog(port, "top")
    design = DomainRenamer({PORT: MAIN})(port)
    assert "module top" in to_verilog(design, "top", simulation=True)["top.v"]


@pytest.mark.parametrize("tables", ["", f"scan_x_codes = {list(range(1, 53))}"])
def test_version_1_file_loads_with_any_valid_tables(tables, tmp_path):
    path = tmp_path / "core.toml"
    path.write_text(f'version = 1\nports = ["dvs132s"]\nscan_pixels = [2, 0, 3, 1]\n{tables}')
    config = load_config(path)
    assert (config.scan_pixels, config.scan_y_codes) == ((2, 0, 3, 1), None)
    assert config.scan_x_codes == (tuple(range(1, 53)) if tables else None)
