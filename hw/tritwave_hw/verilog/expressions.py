"""The expressions that Yosys writes: one operator on nets, slices, constants and concatenations."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass

IDENTIFIER = r"\\\S+ |[A-Za-z_][\w$]*"
TOKEN = re.compile(
    r"(?P<size>\d+)'(?P<base>s?[hdb])(?P<digits>[0-9a-fxz?]+)"
    rf"|(?P<name>{IDENTIFIER})(?:\[(?P<high>\d+)(?::(?P<low>\d+))?\])?"
)
_PRIMARY = rf"\{{[^{{}}]*\}}|\d+'[hdb][0-9a-fxz]+|(?:{IDENTIFIER})(?:\[[\d:]+\])?"
_OPERAND = rf"(\$signed\((?:{_PRIMARY})\)|{_PRIMARY})"
_COPY = re.compile(_PRIMARY)
_UNARY = re.compile(rf"([-~!&|^]) {_OPERAND}")
_BINARY = re.compile(rf"{_OPERAND} ([-+*&|^]|<<|>>>?|[<>]=?|[=!]=) {_OPERAND}")
MUX = re.compile(rf"({_PRIMARY}) \? ({_PRIMARY}) : ({_PRIMARY})")
SELECT = re.compile(rf"(\w+)\(({_PRIMARY}), ({_PRIMARY}), ({_PRIMARY})\)")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

type Widths = Mapping[str, int]


@dataclass
class Expression:
    text: str
    # Every operand and the unsigned result have the width of their context, so the expression has
    # the same value inside another exact expression as on a net of its own.
    is_exact: bool = True
    waivers: tuple[str, ...] = ()  # Verilator warnings that it raises by design


def get_width(operand: str, widths: Widths) -> int:
    return sum(_get_token_width(token, widths) for token in TOKEN.finditer(operand))


def get_bit_mask(token: re.Match[str], widths: Widths) -> int:
    """Return the bits of its net that a `TOKEN` match selects."""
    return (1 << _get_token_width(token, widths)) - 1 << int(token["low"] or token["high"] or 0)


def parse_constant(operand: str) -> int | None:
    """Return the value of a constant without unknown bits, or None for any other operand."""
    if match := re.fullmatch(r"\d+'([hdb])([0-9a-f]+)", operand):
        return int(match[2], {"h": 16, "d": 10, "b": 2}[match[1]])
    return None


def make_widths_explicit(text: str, result_width: int, widths: Widths) -> Expression:
    """Extend the operands of `text` as Verilog does implicitly. Other forms stay as they are."""
    if _COPY.fullmatch(text) or MUX.fullmatch(text) or SELECT.fullmatch(text):
        return Expression(text)
    exact = None
    if match := _UNARY.fullmatch(text):
        exact = _rewrite_unary(match[1], match[2], result_width, widths)
    elif match := _BINARY.fullmatch(text):
        exact = _rewrite_binary(match[1], match[2], match[3], result_width, widths)
    return exact or Expression(text, False, ("WIDTH",))


def _rewrite_unary(symbol: str, text: str, result_width: int, widths: Widths) -> Expression | None:
    operand, signed = _strip_sign(text)
    width = get_width(operand, widths)
    if symbol in "-~":
        if width > result_width:
            return None
        return Expression(symbol + _extend(operand, result_width, signed, widths))
    if result_width != 1:
        return None
    if symbol == "!":
        return Expression(f"~{operand}" if width == 1 else f"{operand} == {width}'h0")
    return Expression(symbol + operand)


def _rewrite_binary(
    left: str, symbol: str, right: str, result_width: int, widths: Widths
) -> Expression | None:
    (left, signed), (right, right_signed) = _strip_sign(left), _strip_sign(right)
    if symbol in ("<<", ">>", ">>>"):
        if get_width(left, widths) > result_width:
            return None
        left = _extend(left, result_width, signed, widths)
        if symbol == ">>>" and signed:  # an unsigned context would make the shift logical
            return Expression(f"$signed({left}) >>> {right}", is_exact=False)
        return Expression(f"{left} {symbol[:2]} {right}")

    signed = signed and right_signed
    width = max(get_width(left, widths), get_width(right, widths))
    is_comparison = symbol in (*_ORDERINGS, "==", "!=")
    if (result_width != 1) if is_comparison else (width > result_width):
        return None
    operands = [_extend(each, max(width, result_width), signed, widths) for each in (left, right)]
    if symbol in _ORDERINGS and signed:
        return Expression(f" {symbol} ".join(f"$signed({each})" for each in operands))
    is_constant = symbol in _ORDERINGS and _is_constant_ordering(left, symbol, right, widths)
    return Expression(
        f" {symbol} ".join(operands), waivers=("CMPCONST", "UNSIGNED") if is_constant else ()
    )


def _is_constant_ordering(left: str, symbol: str, right: str, widths: Widths) -> bool:
    """Return whether an unsigned comparison has one result over the ranges of its operands."""
    left_range, right_range = (
        (0, (1 << get_width(each, widths)) - 1)
        if (value := parse_constant(each)) is None
        else (value,)
        for each in (left, right)
    )
    return len({_ORDERINGS[symbol](a, b) for a in left_range for b in right_range}) == 1


def _strip_sign(operand: str) -> tuple[str, bool]:
    signed = operand.startswith("$signed(")
    return operand.removeprefix("$signed(")[:-1] if signed else operand, signed


def _extend(operand: str, width: int, signed: bool, widths: Widths) -> str:
    operand_width = get_width(operand, widths)
    if not (extra := width - operand_width):
        return operand
    if (value := parse_constant(operand)) is not None:
        if signed and value >> operand_width - 1:
            value |= (1 << width) - (1 << operand_width)
        return f"{width}'h{value:x}"
    padding = f"{extra}'h0"
    if signed:
        sign_bit = _get_sign_bit(operand, widths)
        padding = sign_bit if extra == 1 else f"{{{extra}{{{sign_bit}}}}}"
    return f"{{ {padding}, {operand[2:-2] if operand.startswith('{') else operand} }}"


def _get_sign_bit(operand: str, widths: Widths) -> str:
    token = next(TOKEN.finditer(operand))
    width = _get_token_width(token, widths)
    if width == 1:
        return token[0]
    if token["name"]:
        return f"{token['name']}[{token['high'] or width - 1}]"
    value = parse_constant(token[0])
    return "1'hx" if value is None else f"1'h{value >> width - 1}"


def _get_token_width(token: re.Match[str], widths: Widths) -> int:
    if token["size"]:
        return int(token["size"])
    if token["high"]:
        return int(token["high"]) - int(token["low"] or token["high"]) + 1
    return widths[token["name"]]
