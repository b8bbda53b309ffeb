"""Pascal VOC's XML files. Pixels count from 1, and both corners are inside the box."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...boxes import create_box
from ...errors import InputError
from .label_file import END_US, LabelFile, create_boxes


def read_voc_labels(path: Path) -> LabelFile:
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"not valid XML: {error}") from None
    if (tag := root.tag.rpartition("}")[2]) != "annotation":
        raise InputError(f"the root element of a Pascal VOC file is <annotation>, not <{tag}>")
    class_indices: dict[str, int] = {}
    rows: list[tuple] = []
    for element in root.iterfind("{*}object"):  # the <part> elements of an object are no labels
        if not (name := _get_text(element, "name")):
            raise InputError(f"object {len(rows) + 1} has no <name>")
        left, top, right, bottom = (
            _get_number(element, "bndbox", key) for key in ("xmin", "ymin", "xmax", "ymax")
        )
        rectangle = left - 1, top - 1, right - left + 1, bottom - top + 1
        is_difficult = _get_text(element, "difficult").lower() in ("1", "1.0", "true", "yes")
        class_index = class_indices.setdefault(name, len(class_indices))
        rows.append(create_box(END_US, rectangle, class_index, 1, is_difficult))
    # Some tools write a size of 0, or none.
    width, height = (
        _get_number(root, "size", key) if _get_text(root, "size", key) else 0
        for key in ("width", "height")
    )
    size = (width, height) if width > 0 and height > 0 else None
    return LabelFile(create_boxes(rows), dict(enumerate(class_indices)), size)


def _get_text(element: Element, *tags: str) -> str:
    return element.findtext("/".join(f"{{*}}{tag}" for tag in tags), "").strip()


def _get_number(element: Element, *tags: str) -> float:
    text = _get_text(element, *tags)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"<{'><'.join(tags)}> must be a number, not {text[:40]!r}") from None
