"""A module as Yosys writes it, parsed into nets, continuous assignments and other statements."""

import re
from dataclasses import dataclass

from .expressions import IDENTIFIER, Expression, get_width, make_widths_explicit

_DECLARATION = re.compile(
    rf"  (input|output|inout|wire|reg) (signed )?(?:\[(\d+):0\] )?({IDENTIFIER})( = .*)?;"
)
_ASSIGNMENT = re.compile(r"  assign (.*?) = (.*);")
# Yosys writes each parallel multiplexer as a function of a default, choices and one-hot selects.
_SELECT_FUNCTION = re.compile(
    r"^  function \[(\d+):0\] (_\d+_);\n.*\n.*\n    input \[(\d+):0\] s;\n"
    r"(?:    .*\n)+  endfunction\n",
    re.MULTILINE,
)
# A statement starts at the module's first level of indentation.
_STATEMENT_START = re.compile(r"\n(?=  (?!end\b|endfunction\b)[^ )])")


@dataclass
class Net:
    width: int
    signed: bool
    direction: str = ""  # of a port
    kind: str = "wire"
    initialiser: str = ""


@dataclass
class Module:
    name: str
    nets: dict[str, Net]  # the ports come first, in order
    assignments: dict[str, Expression]  # by left-hand side
    statements: list[str]  # processes, memories and instances, verbatim
    functions: dict[str, str]
    parameters: dict[str, str]  # the value of each localparam

    @property
    def widths(self) -> dict[str, int]:
        return {name: net.width for name, net in self.nets.items()}


def parse_module(text: str) -> Module:
    """Parse the text from `module` to `endmodule`, and make all operand widths explicit."""
    header, _, body = text.removesuffix("endmodule\n").partition(");\n")
    name, *port_names = re.findall(IDENTIFIER, header.removeprefix("module"))
    module = Module(name, {port: Net(1, False) for port in port_names}, {}, [], {}, {})
    function_names = {}

    def extract_function(match: re.Match[str]) -> str:
        shared_name = f"select_{int(match[3]) + 1}x{int(match[1]) + 1}"
        function_names[match[2]] = shared_name
        module.functions[shared_name] = match[0].replace(match[2], shared_name).rstrip("\n")
        return ""

    assignments = {}
    body = _SELECT_FUNCTION.sub(extract_function, body).rstrip("\n")
    for statement in _STATEMENT_START.split(body):
        if match := _DECLARATION.fullmatch(statement):
            keyword, signed, high, net_name, initialiser = match.groups("")
            net = module.nets.setdefault(net_name, Net(1, False))
            net.width, net.signed = int(high or 0) + 1, net.signed or bool(signed)
            if keyword in ("wire", "reg"):
                net.kind, net.initialiser = keyword, initialiser
            else:
                net.direction = keyword
        elif match := _ASSIGNMENT.fullmatch(statement):
            function, parenthesis, arguments = match[2].partition("(")
            assignments[match[1]] = function_names.get(function, function) + parenthesis + arguments
        elif statement:
            module.statements.append(statement)
    widths = module.widths
    for target, source in assignments.items():
        module.assignments[target] = make_widths_explicit(source, get_width(target, widths), widths)
    return module
