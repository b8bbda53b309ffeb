"""Validation of ONNX nodes, on graphs that are built without an exporter."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tritwave_sw.errors import InputError
from tritwave_sw.importing.qonnx import read_qonnx
from tritwave_sw.importing.quantised.inputs import InputOptions


@pytest.mark.parametrize("data_index", [1, 2, 3], ids=["scale", "zero point", "bit width"])
def test_quantiser_parameters_must_be_constants(tmp_path, data_index):
    names = ["two"] * 4
    names[data_index] = "x"
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, (1, 2, 4, 4)) for n in "xy")
    constants = [numpy_helper.from_array(np.array(2, np.float32), "two")]
    graph = helper.make_graph([helper.make_node("Quant", names, ["y"])], "g", [x], [y], constants)
    onnx.save(helper.make_model(graph), path := tmp_path / "model.onnx")
    with pytest.raises(InputError, match="Quant node 'y': the data must be its first input"):
        read_qonnx(path, None, InputOptions())
