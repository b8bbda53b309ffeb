"""The power intent of a core with power gating, in IEEE 1801."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from tritwave_hw.rtl.signoff.power_controller import PowerController

from .rendering import render_template

_MODULE = re.compile(r"^module (\w+)(.*?)^endmodule", re.MULTILINE | re.DOTALL)
_INSTANCE = re.compile(r"^(?:  \(\* (.*) \*\)\n)?  (\w+) (\S+) +\($", re.MULTILINE)


def generate_upf(verilog: Mapping[str, str], top: str) -> str:
    """Return the UPF for the module `top` of `verilog`, from its instances' attributes."""
    paths = defaultdict(list)  # by attribute and value
    for path, attributes in _iterate_instances(
        dict(_MODULE.findall("".join(verilog.values()))), top
    ):
        for attribute in re.findall(r'(\w+) = "(\w+)"', attributes):
            paths[attribute].append(path)
    (controller,) = paths["component", PowerController.__name__]
    return render_template("tritwave.upf", top=top, paths=paths, controller=controller)


def _iterate_instances(bodies: Mapping[str, str], module: str) -> Iterator[tuple[str, str]]:
    """Yield the path and the attributes of every instance below `module`."""
    for attributes, child, name in _INSTANCE.findall(bodies[module]):
        name = name.removeprefix("\\")
        yield name, attributes
        yield from ((f"{name}/{path}", inner) for path, inner in _iterate_instances(bodies, child))
