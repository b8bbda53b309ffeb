"""Results as JUnit XML, for a CI server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from ..errors import InputError
from .outputs import OutputFiles

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class TestResult:
    __test__ = False  # prevents collection by pytest

    group: str
    name: str
    failure: str | None = None  # the core gave a wrong result
    error: str | None = None  # the simulation gave no result


@contextmanager
def record_junit(path: Path | None, outputs: OutputFiles) -> Iterator[list[TestResult]]:
    """Yield a list of results, and write it to `path` at the end, with any exception as an error.

    The test suite has the name of the command that owns `outputs`.
    """
    suite = outputs.command
    results: list[TestResult] = []
    if path:
        try:
            _write_xml(path, outputs, [TestResult(suite, "run", error="the run has not finished")])
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
    try:
        yield results
    except BaseException as error:
        results.append(TestResult(suite, "run", error=str(error) or type(error).__name__))
        raise
    finally:
        if path:
            _write_xml(path, outputs, results)


def _write_xml(path: Path, outputs: OutputFiles, results: list[TestResult]) -> None:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=outputs.command, tests=str(len(results)))
    for result in results:
        case = SubElement(
            suite,
            "testcase",
            classname=_sanitise_text(result.group),
            name=_sanitise_text(result.name),
        )
        for tag, text in (("failure", result.failure), ("error", result.error)):
            if text:
                SubElement(
                    case, tag, message=_sanitise_text(text.splitlines()[0])
                ).text = _sanitise_text(text)
    for tag in ("failure", "error"):
        suite.set(f"{tag}s", str(len(suite.findall(f"testcase/{tag}"))))
    with outputs.write(path) as temporary_path:
        ElementTree(root).write(temporary_path, "utf-8", xml_declaration=True)


def _sanitise_text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
