"""Label files in four formats, and the data sets that they form."""

import json

import numpy as np
import pytest

from tritwave_sw.boxes import BOX, create_box
from tritwave_sw.datasets.detection.labelled_clip import open_sample
from tritwave_sw.datasets.detection.layout import open_detection_set
from tritwave_sw.datasets.detection.prophesee import read_prophesee_labels, write_prophesee_labels
from tritwave_sw.datasets.detection.splits import find_split
from tritwave_sw.errors import InputError
from tritwave_sw.events import ReadOptions
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.network_file import load_network

CLASSES = ("cat", "dog")
DOG = (1, 20, 10, 40, 30)  # class index, x, y, width and height, in an image of 200 x 100
YOLO = "1 0.2 0.25 0.2 0.3\n"
VOC = """<annotation><size><width>200</width><height>100</height></size>
<object><name>dog</name><difficult>0</difficult>
<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
<bndbox><xmin>21</xmin><ymin>11</ymin><xmax>60</xmax><ymax>40</ymax></bndbox></object>
</annotation>"""


def create_coco(file_name="a.png", **annotation):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": file_name, "width": 200, "height": 100}],
            "categories": [{"id": 18, "name": "dog"}],
            "annotations": [{"image_id": 7, "category_id": 18, "bbox": DOG[1:], **annotation}],
        }
    )


def create_prophesee(time="t", confidence="class_confidence", rows=((5000, *DOG[1:], 1),)):
    fields = [(time, "<u8"), *((name, "<f4") for name in "xywh"), ("class_id", "u1")]
    fields += [(confidence, "<f4"), ("track_id", "<u4")]
    return np.array([(*row, 1, 0) for row in rows], fields)


@pytest.fixture
def open_files(tmp_path):
    """Writes files by relative path, and opens them. An image may be empty: it is not decoded."""

    def write_and_open(files, classes=CLASSES, **options):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, np.ndarray):
                np.save(path, content)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_detection_set(tmp_path, classes=classes, **options)

    return write_and_open


def list_boxes(sample, size=(200, 100)):
    boxes = sample.open()[1].build_labels(size).boxes
    rows = boxes[["class_index", "x", "y", "width", "height"]].tolist()
    return [tuple(round(value, 3) for value in row) for row in rows]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", YOLO),
        ("A.TXT", ("\r\n" + YOLO.replace(" ", "\t").replace("\n", "\r\n\r\n")).encode("utf-16")),
        ("a.txt", "\ufeff1.0 2e-1 .25 0.2 0.3"),
        ("a.txt", "class;x_center;y_center;width;height\n1;0,2;0,25;0,2;0,3\n"),
        ("a.txt", 2 * YOLO),
        ("a.txt", YOLO.replace(".", ",")),
        ("a.txt", "1 0.1 0.2 0.2 0.1 0.3 0.3 0.15 0.4"),  # a polygon
        ("a.xml", VOC),
        (
            "a.xml",
            ('\n<?xml version="1.0" encoding="latin-1"?><!--\xe9-->' + VOC).encode("latin-1"),
        ),
        ("a.xml", VOC.replace(">21<", "> 21.0\n<").replace("dog", " Dog ").encode("utf-16")),
        ("a.xml", VOC.replace("<annotation>", '<annotation xmlns="v">').replace(">200<", ">0<")),
        ("labels.json", create_coco()),
        ("labels.json", "\ufeff" + create_coco("C:\\photos\\a.png", image_id="7", iscrowd=0.0)),
        ("labels.json", create_coco(bbox=["20", "10", "40", "30"], iscrowd=None)),
        ("a_bbox.npy", create_prophesee()),
        ("a_bbox.npy", create_prophesee("ts", "confidence")),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_every_format_gives_the_same_box(open_files, name, content):
    (sample,) = open_files({"a.png": "", name: content}).samples
    assert list_boxes(sample) == [DOG]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "1 20 10 40 30", "from 0 to 1, but one is 40"),
        ("a.txt", "1 .1 .1 .2 .1 .9", "has 6 values"),
        ("a.txt", YOLO + "1 .2 .2 .2", "line 2 has 4 values"),
        ("a.txt", "0.5 .2 .2 .2 .2", "class index, not with 0.5"),
        ("a.txt", "1 .2 .2 -.2 .2", "box 1 is invalid"),
        ("a.txt", "2 .2 .2 .2 .2", "class index 2, but the classes are cat, dog"),
        ("a.txt", "class,xmin,ymin,w,h\n1,.2,.2,.2,.2", "columns must be"),
        ("a.xml", VOC[:-9], "not valid XML"),
        ("a.xml", VOC.replace("<xmax>60</xmax>", ""), "<bndbox><xmax> must be a number"),
        ("a.xml", VOC.replace(">60<", ">nan<"), "box 1 is invalid"),
        ("a.xml", VOC.replace("dog", "bird"), "have `bird`, and none of cat, dog"),
        ("x.json", create_coco(image_id=8), "`image_id` 8"),
        ("x.json", create_coco(category_id=1), "unknown `category_id` 1"),
        ("x.json", create_coco(bbox=[1, 2, 3]), r"annotations\[0\].bbox"),
        ("x.json", create_coco(bbox=[0.1, 0.1, 0.2, 0.3]), "boxes are in pixels"),
        ("x.json", create_coco()[:-20], "not a valid COCO file"),
        ("a_bbox.npy", create_prophesee("when"), "no numeric field `t` or `ts`"),
        ("a_bbox.npy", np.array([{}]), "pickled"),
        ("b.txt", YOLO, "no recordings or images with labels.*`b` in"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_invalid_labels_are_refused(open_files, name, content, message):
    with pytest.raises(InputError, match=message):
        open_files({"a.png": "", name: content})


def test_labels_scale_to_a_resized_image_and_keep_their_flags(open_files):
    files = {"a.png": "", "a.xml": VOC.replace("<difficult>0", "<difficult>1"), "b.png": ""}
    voc, coco = open_files(files | {"x.json": create_coco("b.png", iscrowd=1)}).samples
    assert list_boxes(voc, (100, 50)) == list_boxes(coco, (100, 50)) == [(1, 10, 5, 20, 15)]
    flags = [each.open()[1].boxes[["is_difficult", "is_crowd"]].item() for each in (voc, coco)]
    assert flags == [(True, False), (False, True)]


def test_prophesee_boxes_are_sorted_and_another_class_still_marks_an_instant(open_files):
    rows = [(9000, 1, 1, 5, 5, 0), (3000, 2, 2, 5, 5, 1), (6000, 3, 3, 5, 5, 0)]
    files = {"a.png": "", "a_bbox.npy": create_prophesee(rows=rows)}
    data = open_files(files, ["cat"], label_names=CLASSES)
    labels = data.samples[0].open()[1].build_labels((304, 240))
    assert labels.times_us.tolist() == [3000, 6000, 9000]
    assert labels.boxes["x"].tolist() == [3, 1] and "as `dog`" in data.notes[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.yaml", "path: .\nnames:\n  0: no\n  1: cat\n"),
        ("data.yml", "names: [no, cat]"),
        ("labels/classes.txt", "no\r\ncat\r\n"),
        ("label_map_dictionary.json", '{"0": "no", "1": "cat"}'),
    ],
)
def test_a_file_of_names_maps_the_class_indices(open_files, name, content):
    files = {"images/a.png": "", "labels/a.txt": YOLO, name: content}
    assert list_boxes(open_files(files).samples[0]) == [(0, *DOG[1:])]
    assert open_files(files, None).classes == ("no", "cat")


def test_files_of_names_are_read_only_if_they_are_needed(open_files):
    files = {"a.png": "", "a.txt": YOLO, "camera.yaml": "%YAML:1.0\nfx: 200\n"}
    assert open_files(files | {"classes.txt": "cat\ndog"}, None).classes == CLASSES
    with pytest.raises(InputError, match=r"differ from those of .*classes\.txt"):
        open_files({"data.yaml": "names: [dog, cat]"})
    assert list_boxes(open_files({}, label_names=CLASSES).samples[0]) == [DOG]
    with pytest.raises(InputError, match="keypoints"):
        open_files({"data.yaml": "names: [cat, dog]\nkpt_shape: [2, 2]"})


def test_a_coco_category_that_only_groups_others_is_no_class(open_files):
    document = json.loads(create_coco())
    document["categories"] = [
        {"id": 0, "name": "pets", "supercategory": "none"},
        {"id": 1, "name": "cat", "supercategory": "pets"},
        {"id": 18, "name": "dog", "supercategory": "pets"},
    ]
    data = open_files({"a.png": "", "_annotations.coco.json": json.dumps(document)}, None)
    assert data.classes == CLASSES and list_boxes(data.samples[0]) == [DOG]


def test_coco_files_of_other_tasks_are_ignored(open_files):
    files = {"val2017/a.png": "", "instances_val2017.json": create_coco()}
    files["person_keypoints_val2017.json"] = create_coco(bbox=[1, 2, 3, 4])
    files["panoptic_val2017.json"] = create_coco().replace("bbox", "segments_info")
    assert list(map(list_boxes, open_files(files).samples)) == [[DOG]]


def test_a_name_that_starts_like_a_document_is_a_sample(open_files):
    files = {"license-plate.png": "", "license-plate.txt": YOLO, "README.roboflow.txt": "Text"}
    data = open_files(files, label_names=CLASSES)
    assert list(map(list_boxes, data.samples)) == [[DOG]] and not data.notes


@pytest.mark.parametrize(("takes_images", "expected"), [(True, "a.png"), (False, "a.npy")])
def test_the_network_s_input_selects_between_frames_and_events(open_files, takes_images, expected):
    files = {"frames/a.png": "", "events/a.npy": "", "labels/a.txt": YOLO}
    (sample,) = open_files(files, takes_images=takes_images).samples
    assert sample.path.name == expected


def test_labels_for_the_rotated_image_are_refused(open_files):
    with pytest.raises(InputError, match="100 x 200, but its labels are for 200 x 100"):
        list_boxes(open_files({"a.png": "", "a.xml": VOC}).samples[0], (100, 200))


def test_written_prophesee_labels_keep_an_instant_without_a_box(tmp_path):
    boxes = np.array([create_box(20, DOG[1:], 1)], BOX)
    write_prophesee_labels(path := tmp_path / "a_bbox.npy", boxes, [10, 20, 30])
    labels = read_prophesee_labels(path)
    assert labels.times_us.tolist() == [10, 20, 30] and labels.boxes.tolist() == boxes.tolist()


def test_composed_and_decomposed_accents_match(open_files):
    coco = create_coco("caf\xe9.png").replace("dog", "e\u0301lan")
    data = open_files({"cafe\u0301.png": "", "x.json": coco}, ["cat", "\xe9lan"])
    assert list_boxes(data.samples[0]) == [DOG]


def list_splits(data):
    return [
        [each.path.stem for each in split] for split in (data.train, data.validation, data.test)
    ]


def test_yolo_splits_with_equal_stems_and_an_image_without_labels(open_files):
    files = dict.fromkeys(["images/train/a.png", "images/train/b.png", "images/val/a.png"], "")
    data = open_files(files | {"labels/train/a.txt": YOLO, "labels/val/a.txt": "\n"})
    assert list_splits(data) == [["a", "b"], ["a"], ["a"]]
    assert list(map(list_boxes, data.samples)) == [[DOG], [], []]


def test_images_in_a_directory_without_yolo_labels_are_not_negatives(open_files):
    images = ["images/train/a.png", "images/val/b.png", "images/test/c.png", "runs/train/plot.png"]
    labels = dict.fromkeys(["labels/train/a.txt", "labels/val/b.txt"], YOLO)
    data = open_files(dict.fromkeys(images, "") | labels)
    assert list_splits(data) == [["a"], ["b"], ["b"]] and "lack of labels: 2" in data.notes[0]


def test_yolo_splits_come_from_lists_of_paths(open_files):
    stems = "obj/one/a", "obj/two/a", "obj/b.v2", "obj/test_1"
    files = {f"{stem}.jpg": "" for stem in stems} | {f"{stem}.txt": YOLO for stem in stems}
    files["train.txt"] = "data/obj/two/a.jpg\r\n./obj/test_1.jpg\r\n"
    files["valid.txt"] = "C:\\test\\obj\\one\\a.jpg\n"
    files["autosplit_test.txt"] = "/home/me/obj/b.v2.jpg"
    data = open_files(files, label_names=CLASSES)
    assert list_splits(data) == [["test_1", "a"], ["a"], ["b.v2"]] and not data.notes
    assert data.validation[0].path.parent.name == "one"
    data = open_files({"valid.txt": "obj/test_1.jpg"})
    assert list_splits(data)[:2] == [["a"], ["test_1"]] and "not trained on: 1" in data.notes[0]


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        ("train_a", "train"),
        ("my_test/images/train", "train"),
        ("VOC2012_train_val/JPEGImages", "train"),
        ("VisDrone2019-DET-test-dev", "test"),
        ("valid/images", "validation"),
        ("images", None),
    ],
)
def test_the_split_of_a_directory(directory, expected):
    assert find_split(tuple(directory.split("/"))) == expected


def test_equal_stems_are_distinguished_by_directory(open_files):
    files = {"one/images/a.png": "", "two/images/a.png": ""}
    data = open_files(files | {"one/labels/a.txt": "", "two/labels/a.txt": YOLO})
    assert list(map(list_boxes, data.samples)) == [[], [DOG]] and not data.has_own_split
    with pytest.raises(InputError, match="it may refer to"):
        open_files({"a.txt": YOLO})


def test_voc_splits_come_from_its_lists(open_files):
    files = {f"JPEGImages/{stem}.jpg": "" for stem in "abc"} | {"SegmentationClass/a.png": ""}
    files |= {f"Annotations/{stem}.xml": VOC for stem in "abc"}
    lists = {
        "train": "a\n",
        "trainval": "a\nb\n",
        "Validation": "b\n",
        "test": "c\n",
        "dog_val": "a 1\n",
    }
    data = open_files(files | {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()})
    assert list_splits(data) == [["a"], ["b"], ["c"]]


def test_coco_splits_come_from_its_file_names(open_files):
    files = dict.fromkeys(["images/a.png", "images/b.png", "images/c.png"], "")
    files |= {"instances_train2017.json": create_coco(), "val.json": create_coco("b.png")}
    captions = {"images": [], "annotations": [{"caption": "a dog"}]}
    data = open_files(files | {"captions.json": json.dumps(captions)})
    assert list_splits(data) == [["a"], ["b"], ["b"]] and "lack of labels: 1" in data.notes[0]


def test_the_sensor_size_is_the_labels_and_never_the_extent_of_the_events(open_files):
    rows = "".join(f"{t * 100},{t % 50},{t % 7},{t % 2}\n" for t in range(500))
    files = dict.fromkeys(["a.csv", "b.csv", "c.csv"], "t (us),x,y,p\n" + rows)
    files |= {"a.xml": VOC, "b.txt": YOLO, "c.xml": VOC.replace(">200<", ">40<")}
    voc, yolo, too_small = open_files(files).samples
    network = load_network("people")
    opened = open_sample(voc, network, ViewOptions())
    assert opened.clip.get_source_size(0) == (200, 100)
    assert opened.labels.boxes[["x", "width"]].tolist() == [(20, 40)]
    for sample in (yolo, too_small):
        with pytest.raises(InputError, match="give --sensor"):
            open_sample(sample, network, ViewOptions())


def test_the_pedro_samples(data):
    pedro = open_detection_set(data / "pedro", ReadOptions(sensor=(346, 260)), classes=["person"])
    assert (len(pedro.train), len(pedro.test)) == (2, 3)
    assert [len(list_boxes(sample)) for sample in pedro.samples] == [2, 4, 1, 1, 1]
    assert list_boxes(pedro.test[0], (346, 260)) == [(0, 28, 85, 124, 175)]
