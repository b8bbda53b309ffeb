"""Installation advice for missing optional dependencies."""

import json
import shlex
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from urllib.parse import unquote, urlsplit

from ..errors import ToolError


def require_extra(extra: str, *modules: str) -> None:
    """Raise `ToolError` unless the top-level `modules`, which `extra` installs, can be imported."""
    for module in modules:
        if find_spec(module) is None:
            raise ToolError(f"this needs {module}: run `{_format_install_command(extra)}`")


def _format_install_command(extra: str) -> str:
    """Name the URL that this copy was installed from, since no package index has the project."""
    origin = {}
    with suppress(PackageNotFoundError):
        origin = json.loads(distribution("tritwave").read_text("direct_url.json") or "{}")
    url = origin.get("url", "file:PATH/TO/tritwave")
    if vcs := origin.get("vcs_info"):
        # pip records the URL unquoted, and its older releases refuse one without a host.
        url = url.replace(" ", "%20").replace("file:///", "file://localhost/")
        target = [f"tritwave[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    elif url.startswith("file:"):
        editable = origin.get("dir_info", {}).get("editable", False)
        target = ["-e"] if editable else []
        target.append(f"{unquote(urlsplit(url).path)}[{extra}]")
    else:
        target = [f"tritwave[{extra}] @ {url}"]
    return shlex.join([sys.executable, "-m", "pip", "install", *target])
