"""Rewriting of Yosys's Verilog for review, with each lint waiver around the lines that need it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from .elaboration import Annotations
from .expressions import TOKEN, get_bit_mask
from .module import Module, Net, parse_module
from .rewriting import inline_expressions, name_numbered_nets, name_states, use_field_names

LINE_LENGTH = 100
# One output line: all that is left, else up to a colon or comma, else up to any space.
_REST = rf"\S.{{0,{LINE_LENGTH - 8}}}"
_WRAPPED_LINE = re.compile(rf"({_REST}$|{_REST}[:,](?= )|{_REST}(?= )|\S+) *")
_INSTANCE = re.compile(r"  \S+ \\?(\S+) +\(\n")

type Item = tuple[str, tuple[str, ...]]  # text, and the Verilator warnings to waive for it


def format_module(text: str, annotations: Annotations, *, has_own_file: bool) -> str:
    """Return the readable form of one module that Yosys wrote."""
    module = parse_module(text)
    name_states(module, annotations.state_names)
    use_field_names(module)
    inline_expressions(module)
    name_numbered_nets(module)

    unused = _find_nets_with_unused_bits(module)
    waivers = {name: ("UNUSEDSIGNAL",) if name in unused else () for name in module.nets}
    port_names = [name for name, net in module.nets.items() if net.direction]
    local_names = sorted(module.nets.keys() - port_names, key=lambda name: (name in unused, name))
    declarations = {
        name: _format_declaration(name, net, annotations) for name, net in module.nets.items()
    }
    header: list[Item] = [(f"module {module.name} (", () if has_own_file else ("DECLFILENAME",))]
    for name in port_names:
        separator = "" if name == port_names[-1] else ","
        header.append((declarations[name] + separator, waivers[name]))
    sections: list[list[Item]] = [
        [*header, (");", ())],
        [(f"  localparam {name} = {value};", ()) for name, value in module.parameters.items()],
        [(declarations[name] + ";", waivers[name]) for name in local_names],
        [(function, ("CASEOVERLAP",)) for function in module.functions.values()],
        [_format_statement(each, annotations) for each in module.statements],
        [
            (_wrap_line(f"assign {target} = {expression.text};"), expression.waivers)
            for target, expression in sorted(module.assignments.items())
        ],
    ]
    body = "\n\n".join("\n".join(_apply_waivers(section)) for section in sections if section)
    if attributes := _format_attributes(annotations.attributes):
        body = re.sub("^(?=module )", lambda _: f"{attributes}\n", body, count=1, flags=re.M)
    return f"{body}\nendmodule\n"


def _format_declaration(name: str, net: Net, annotations: Annotations) -> str:
    attributes = _format_attributes(annotations.register_attributes if net.kind == "reg" else {})
    signed = "signed" if net.signed else ""
    size = f"[{net.width - 1}:0]" if net.width > 1 else ""
    words = attributes, net.direction, net.kind, signed, size, name
    return "  " + " ".join(filter(None, words)) + net.initialiser


def _format_attributes(attributes: Mapping[str, str]) -> str:
    text = ", ".join(f"{key} = {json.dumps(value)}" for key, value in attributes.items())
    return f"(* {text} *)" if text else ""


def _format_statement(statement: str, annotations: Annotations) -> Item:
    waivers: tuple[str, ...] = ()
    if statement.startswith("  always @*"):
        waivers = ("LATCH",)  # Amaranth infers none, so this is an instance of `$dlatch`
    elif re.match(r"  always @\(\w+edge .*, \w+edge ", statement):
        waivers = ("SYNCASYNCNET",)  # a reset synchroniser
    elif (instance := _INSTANCE.match(statement)) and (
        attributes := annotations.instance_attributes.get(instance[1])
    ):
        statement = f"  {_format_attributes(attributes)}\n{statement}"
    # Verilator refuses a line of over 40,000 tokens, which a wide concatenation can have.
    lines = (
        _wrap_line(line.lstrip(), "    ") if len(line) > LINE_LENGTH and '"' not in line else line
        for line in statement.split("\n")
    )
    return "\n".join(lines), waivers


def _wrap_line(text: str, indent: str = "  ") -> str:
    return indent + f"\n{indent}    ".join(_WRAPPED_LINE.findall(text))


def _apply_waivers(items: Iterable[Item]) -> Iterator[str]:
    for waivers, group in groupby(items, key=lambda item: item[1]):
        if waivers:
            directives = ("lint_save", *(f"lint_off {rule}" for rule in waivers))
            yield "  " + " ".join(f"/* verilator {each} */" for each in directives)
        yield from (text for text, _ in group)
        if waivers:
            yield "  /* verilator lint_restore */"


def _find_nets_with_unused_bits(module: Module) -> set[str]:
    widths = module.widths
    read: dict[str, int] = defaultdict(int)
    driven: dict[str, int] = defaultdict(int)

    def get_masks(texts: Sequence[str]) -> Iterator[tuple[str, int]]:
        for token in TOKEN.finditer("\n".join(texts)):
            if token["name"] in widths:
                yield token["name"], get_bit_mask(token, widths)

    for name, net in module.nets.items():
        if net.direction == "input" or net.kind == "reg":
            driven[name] = -1
        if net.direction in ("output", "inout"):
            read[name] = -1
    for name, mask in get_masks(list(module.assignments)):
        driven[name] |= mask
    sources = [expression.text for expression in module.assignments.values()]
    connections = []
    for statement in module.statements:
        if ports := re.findall(r"^    \.\S+ ?\((.*)\),?$", statement, re.MULTILINE):
            connections += ports
        else:
            sources.append(re.sub(r"(\\\S+ |\w+)(\[[\d:]+\])? <?= ", "", statement))
    for name, mask in get_masks(sources):
        read[name] |= mask
    # An instance reads a bit if anything else drives it, another instance included.
    for name, mask in get_masks(connections):
        read[name] |= mask & driven[name]
        driven[name] |= mask
    return {name for name, width in widths.items() if ~read[name] & (1 << width) - 1}
