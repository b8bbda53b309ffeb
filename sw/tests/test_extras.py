import json

import pytest

from tritwave_sw.errors import ToolError
from tritwave_sw.support.extras import require_extra

GIT = {"url": "file:///my tree", "vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("origin", "target"),
    [
        ({"url": "file:///my%20tree", "dir_info": {"editable": True}}, "-e '/my tree[onnx]'"),
        ({"url": "file:///dist/tritwave.whl", "archive_info": {}}, "'/dist/tritwave.whl[onnx]'"),
        ({"url": "https://a.example/t.whl"}, "'tritwave[onnx] @ https://a.example/t.whl'"),
        (GIT, "'tritwave[onnx] @ git+file://localhost/my%20tree@abc'"),
        ({}, "'PATH/TO/tritwave[onnx]'"),
    ],
)
def test_install_advice_names_the_installation_source(origin, target, tmp_path, monkeypatch):
    (record := tmp_path / "tritwave-1.dist-info").mkdir()
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ToolError) as error:
        require_extra("onnx", "json", "no_such_module")
    assert str(error.value).startswith("this needs no_such_module: run `")
    assert str(error.value).endswith(f" -m pip install {target}`")
