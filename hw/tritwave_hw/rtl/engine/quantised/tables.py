"""The RAMs with one row for each output channel, which the image fills."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.quantised import ChannelTable, get_table_depths
from ...domains import ENGINE
from ..loader import store_port
from ..rams import ParameterRam


def get_table_port(config: Config) -> wiring.Signature:
    """Return the initiator's signature of the signals that all tables share.

    Ports:
        write, table, row, data : Out  A row from the loader, for the table with that number.
        running       : Out(1)      An inference is running.
        tile_done     : Out(1)      The last cycle of a channel tile.
        channel_count : Out(range)  Its channels.
        lane          : Out(range)  The channel to read, within the tile.
    """
    store = store_port(config).members
    return wiring.Signature(
        {
            **dict.fromkeys(("write", "running", "tile_done"), Out(1)),
            "table": store["unit"],
            "row": store["row"],
            "data": store["data"],
            "channel_count": Out(range(config.units + 1)),
            "lane": Out(range(config.units)),
        }
    )


class TableMemory(wiring.Component):
    """Holds the rows of the layers that use it, in execution order. Its latency is one cycle.

    Ports:
        port    : In(table_port)  The writes, and the channel to read.
        is_used : In(1)           The current layer has rows in this table.
        read    : In(1)           Starts a read.
        row     : Out(layout)     The response, until the next read.
    """

    def __init__(self, config: Config, table: ChannelTable, layout: data.Layout) -> None:
        self._config, self._table = config, table
        members = {"port": In(get_table_port(config)), "row": Out(layout)}
        super().__init__(members | dict.fromkeys(("is_used", "read"), In(1)))

    def elaborate(self, platform: object) -> Module:
        m, port, depth = Module(), self.port, get_table_depths(self._config)[self._table]
        width = self.row.shape().size
        m.submodules.ram = ram = ParameterRam(self._config, depth, width, ENGINE, shared=ENGINE)
        base = Signal.like(ram.read_address, name="base")
        with m.If(~port.running | port.tile_done & self.is_used):
            m.d[ENGINE] += base.eq(Mux(port.running, base + port.channel_count, 0))
        m.d.comb += [
            ram.write_enable.eq(port.write & (port.table == self._table.value)),
            ram.write_address.eq(port.row),
            ram.write_data.eq(port.data),
            ram.read_enable.eq(self.read),
            ram.read_address.eq(base + port.lane),
            self.row.eq(ram.read_data),
        ]
        return m
