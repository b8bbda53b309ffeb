"""Passes that make a parsed module readable. None changes its logic."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter

from .expressions import IDENTIFIER, MUX, SELECT, TOKEN, parse_constant
from .module import Module
from .naming import allocate_name

MAX_INLINED_LENGTH = 160  # characters; a longer subexpression keeps its own net
_NUMBERED_NET = re.compile(r"(?<![\w$\\])_\d+_(?![\w$])")
_INSTANCE_NAME = re.compile(r"^  \S+ (\w+) \($", re.MULTILINE)  # after its type or its parameters
_ORDERING = re.compile(r" [<>]=? (?!\$signed)")
_REGISTER_INPUT = re.compile(rf"({IDENTIFIER})(\[[\d:]+\])? <= (.*);")


def name_states(module: Module, state_names: Mapping[str, Mapping[int, str]]) -> None:
    """Replace the constants that a state register is compared with or set to by localparams."""
    for register, names in state_names.items():
        if register in module.nets:
            _name_register_states(module, register, names)


def _name_register_states(module: Module, register: str, names: Mapping[int, str]) -> None:
    width, prefix = module.nets[register].width, register.upper().removeprefix("FSM_")
    used_names = {*module.nets, *module.parameters}
    parameters = {v: allocate_name(f"{prefix}_{name}", used_names) for v, name in names.items()}

    def replace_constant(token: re.Match[str]) -> str:
        """Yosys merges adjacent choices of a multiplexer, so one constant may be several states."""
        value, size = parse_constant(token[0]), int(token["size"] or 0)
        if value is None or size % width:
            return token[0]
        states = [value >> shift & (1 << width) - 1 for shift in reversed(range(0, size, width))]
        if not parameters.keys() >= set(states):
            return token[0]
        module.parameters |= {parameters[state]: f"{width}'d{state}" for state in states}
        text = ", ".join(parameters[state] for state in states)
        return text if len(states) == 1 else f"{{ {text} }}"

    for expression in module.assignments.values():
        if re.fullmatch(rf"{register} [=!]= \S+", expression.text):
            expression.text = TOKEN.sub(replace_constant, expression.text)
    pending = []
    for index, statement in enumerate(module.statements):
        if sources := [m[3] for m in _REGISTER_INPUT.finditer(statement) if m[1] == register]:
            module.statements[index] = TOKEN.sub(replace_constant, statement)
            pending += _NUMBERED_NET.findall(" ".join(sources))
    visited = set()
    while pending:
        if (net := pending.pop()) in visited or net not in module.assignments:
            continue
        visited.add(net)
        expression = module.assignments[net]
        if match := MUX.fullmatch(expression.text) or SELECT.fullmatch(expression.text):
            pending += _NUMBERED_NET.findall(f"{match[2]} {match[3]}")
            expression.text = TOKEN.sub(replace_constant, expression.text)


def use_field_names(module: Module) -> None:
    """Read `layer[3:2]` as `layer_sink`, where the module has that net for the structure field."""
    fields = {
        expression.text: target
        for target, expression in module.assignments.items()
        if (token := TOKEN.fullmatch(expression.text))
        and token["high"]
        and target.startswith(f"{token['name']}_")
        and (net := module.nets.get(target))
        and not (net.direction or net.signed)
    }
    for expression in module.assignments.values():
        if "[" in expression.text and expression.is_exact and expression.text not in fields:
            expression.text = TOKEN.sub(lambda m: fields.get(m[0], m[0]), expression.text)


def inline_expressions(module: Module) -> None:
    """Move the expression of each numbered net that one other expression reads into that one."""
    assignments = module.assignments
    sources = {target: _NUMBERED_NET.findall(each.text) for target, each in assignments.items()}
    use_counts = Counter(net for nets in sources.values() for net in nets)
    use_counts.update(_NUMBERED_NET.findall("\n".join(module.statements)))
    inlinable = {
        target: [
            net
            for net in nets
            if use_counts[net] == 1
            and net in assignments
            and assignments[net].is_exact
            and not assignments[net].waivers
            and f"{net}[" not in assignments[target].text
        ]
        for target, nets in sources.items()
        if assignments[target].is_exact
    }
    signed_nets = {name for name, net in module.nets.items() if net.signed}
    for target in TopologicalSorter(inlinable).static_order():
        for net in inlinable[target]:
            text = assignments[net].text
            # Signed operands would make an unsigned comparison of their result a signed one.
            changes_sign = _ORDERING.search(assignments[target].text) and any(
                token["name"] in signed_nets for token in TOKEN.finditer(text)
            )
            if len(text) <= MAX_INLINED_LENGTH and not changes_sign:
                before, after = re.split(rf"\b{net}\b", assignments[target].text)
                if _needs_parentheses(before, text, after):
                    text = f"({text})"
                assignments[target].text = before + text + after
                del assignments[net], module.nets[net]


def _needs_parentheses(before: str, text: str, after: str) -> bool:
    is_list_item = before.endswith(("{ ", ", ", "(")) and after.startswith((",", " }", ")"))
    is_last_branch = not after and (not before or before.endswith(": "))
    is_inverted_net = text[0] == "~" and TOKEN.fullmatch(text, 1) and before[-1:] in ("", " ")
    return not (is_list_item or is_last_branch or is_inverted_net or TOKEN.fullmatch(text))


def name_numbered_nets(module: Module) -> None:
    """Name a register's input `REGISTER_next`, and any other numbered net `SIGNAL_tmpN`.

    SIGNAL is the nearest named signal or instance port that the net drives.
    """
    used_names = {*module.nets, *module.parameters}
    names: dict[str, str] = {}
    used_names.update(_INSTANCE_NAME.findall("\n".join(module.statements)))
    drivers: dict[str, list[str]] = {}
    pending: deque[tuple[str, str]] = deque()
    for statement in module.statements:
        for match in _REGISTER_INPUT.finditer(statement):
            if _NUMBERED_NET.fullmatch(match[3]) and not _NUMBERED_NET.fullmatch(match[1]):
                name = allocate_name(f"{match[1].strip('\\ ')}_next", used_names)
                names.setdefault(match[3], name)
        pending += _get_statement_loads(statement)
    for target, expression in module.assignments.items():
        sources = _NUMBERED_NET.findall(expression.text)
        for token in TOKEN.finditer(target):
            if _NUMBERED_NET.fullmatch(token["name"]):
                drivers.setdefault(token["name"], []).extend(sources)
            else:
                pending += (
                    (net, token["name"]) for net in (*sources, *_NUMBERED_NET.findall(target))
                )
    counts: Counter[str] = Counter()
    visited = set()
    unread_nets = [(net, "unused") for net in module.nets if _NUMBERED_NET.fullmatch(net)]
    for queue in (pending, deque(unread_nets)):
        while queue:
            net, signal = queue.popleft()
            if net in visited or net not in module.nets:
                continue
            visited.add(net)
            if net not in names:
                names[net] = allocate_name(f"{signal.strip('\\ ')}_tmp{counts[signal]}", used_names)
                counts[signal] += 1
            queue += ((source, signal) for source in drivers.get(net, ()))

    def rename(text: str) -> str:
        return _NUMBERED_NET.sub(lambda match: names.get(match[0], match[0]), text)

    module.nets = {names.get(name, name): net for name, net in module.nets.items()}
    module.statements = list(map(rename, module.statements))
    module.assignments = {rename(target): each for target, each in module.assignments.items()}
    for expression in module.assignments.values():
        expression.text = rename(expression.text)


def _get_statement_loads(statement: str) -> Iterator[tuple[str, str]]:
    """Yield each numbered net in a process or instance, with the register or port that it meets."""
    if instance := _INSTANCE_NAME.search(statement):
        for port, connection in re.findall(r"\.(\w+)\((.*)\)", statement):
            yield from ((net, f"{instance[1]}_{port}") for net in _NUMBERED_NET.findall(connection))
        return
    register = re.search(rf"({IDENTIFIER})\S* <?= ", statement)
    if register and not _NUMBERED_NET.fullmatch(register[1]):
        yield from ((net, register[1]) for net in _NUMBERED_NET.findall(statement))
