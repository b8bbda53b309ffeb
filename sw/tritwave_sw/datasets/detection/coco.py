"""COCO's JSON files, which label many images each."""

import re
from pathlib import Path

import msgspec

from ...boxes import create_box
from ...errors import InputError
from .label_file import END_US, MAX_RELATIVE, LabelFile, create_boxes, read_text

type _Id = int | str

_OTHER_TASK = re.compile(r"^(captions|panoptic|person_keypoints|stuff)_")


class _Image(msgspec.Struct):
    id: _Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: _Id
    name: str
    supercategory: object = None


class _Annotation(msgspec.Struct):
    image_id: _Id
    category_id: _Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = False


class _Document(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def is_other_task(path: Path) -> bool:
    """Return whether `path` annotates the images of an `instances` file for another task."""
    name, count = _OTHER_TASK.subn("instances_", path.name)
    return bool(count) and path.with_name(name).exists()


def read_coco_labels(path: Path) -> dict[str, LabelFile]:
    """Return the labels by file name. A JSON file of another kind has none."""
    text = read_text(path)
    if not all(f'"{key}"' in text for key in _Document.__struct_fields__):
        return {}
    try:
        document = msgspec.json.decode(text, type=_Document, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not a valid COCO file: {error}") from None
    # Tools write the same identifier as a number in one table and as a string in another.
    class_indices = {str(category.id): i for i, category in enumerate(document.categories)}
    rows: dict[str, list[tuple]] = {str(image.id): [] for image in document.images}
    if len(rows) < len(document.images) or len(class_indices) < len(document.categories):
        raise InputError("two images, or two categories, have the same `id`")
    for annotation in document.annotations:
        image_id, category_id = str(annotation.image_id), str(annotation.category_id)
        if image_id not in rows:
            raise InputError(f"an annotation has the `image_id` {image_id}, which no image has")
        if category_id not in class_indices:
            raise InputError(f"an annotation has the unknown `category_id` {category_id}")
        class_index, is_crowd = class_indices[category_id], bool(annotation.iscrowd)
        rows[image_id].append(create_box(END_US, annotation.bbox, class_index, is_crowd=is_crowd))
    if 0 < max((max(each.bbox) for each in document.annotations), default=0) <= MAX_RELATIVE:
        raise InputError("every `bbox` has values from 0 to 1, but COCO's boxes are in pixels")
    class_names, labels = _get_class_names(document), {}
    for image in document.images:
        if image.file_name in labels:
            raise InputError(f"two images have the `file_name` {image.file_name}")
        width, height = image.width or 0, image.height or 0
        size = (width, height) if width > 0 and height > 0 else None
        try:
            labels[image.file_name] = LabelFile(
                create_boxes(rows[str(image.id)]), class_names, size
            )
        except InputError as error:
            raise InputError(f"{image.file_name}: {error}") from None
    return labels


def _get_class_names(document: _Document) -> dict[int, str]:
    """Omit a category that only groups others, such as the first one of a Roboflow export."""
    used_ids = {str(annotation.category_id) for annotation in document.annotations}
    groups = {
        str(each.supercategory) for each in document.categories if each.supercategory != each.name
    }
    return {
        index: category.name.strip()
        for index, category in enumerate(document.categories)
        if str(category.id) in used_ids or category.name not in groups
    }
