"""The Verilog of the one-port RAM, which has an undefined output that Amaranth cannot express."""

from ..rtl.cells.ram import OnePortRam

_TEMPLATE = """\
(* component = "OnePortRam" *)
  /* verilator lint_save */ /* verilator lint_off DECLFILENAME */
module {name} (
  /* verilator lint_restore */
  input wire clk,
  input wire enable,
  input wire [{address_msb}:0] address,
  input wire [{lane_msb}:0] write_enable,
  input wire [{data_msb}:0] write_data,
  output reg [{data_msb}:0] read_data
);

  reg [{data_msb}:0] words [{last_address}:0];

  always @(posedge clk)
    if (enable) begin
{writes}
      if (write_enable == 0) read_data <= words[address];
`ifndef SYNTHESIS
      // Undefined after a write. A two-state simulator shows the inverse of write_data.
      else read_data <= ~write_data ^ {width}'bx;
`endif
    end
endmodule
"""


def format_one_port_ram(ram: OnePortRam) -> str:
    """Return the module of `ram`, in a form that FPGA tools infer as a one-port RAM."""
    lane_width = ram.width // ram.lanes
    ranges = (f"[{low + lane_width - 1}:{low}]" for low in range(0, ram.width, lane_width))
    return _TEMPLATE.format(
        name=ram.module_name,
        width=ram.width,
        address_msb=len(ram.address) - 1,
        lane_msb=ram.lanes - 1,
        data_msb=ram.width - 1,
        last_address=ram.depth - 1,
        writes="\n".join(
            f"      if (write_enable[{lane}]) words[address]{bits} <= write_data{bits};"
            for lane, bits in enumerate(ranges)
        ),
    )
