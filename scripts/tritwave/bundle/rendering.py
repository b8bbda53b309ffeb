"""The bundle's Jinja templates."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined


def _format_c_string(text: str) -> str:
    encoded = text.encode(errors="replace")
    return '"' + re.sub(rb"[^\w .,-]", lambda c: b"\\%03o" % ord(c[0]), encoded).decode() + '"'


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(word="0x{:08x}".format, c_string=_format_c_string)


def render_template(name: str, /, **values: object) -> str:
    """Return the text of the file `name`."""
    return _TEMPLATES.get_template(f"{name}.jinja").render(values)
