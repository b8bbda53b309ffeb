"""The cocotb test that drives test vectors into the harness and logs the core's outputs."""

import json
import os
from pathlib import Path
from typing import Any

import cocotb

from tritwave_hw.config_file import load_config
from tritwave_hw.driver import Driver

from ..bfm.harness_bus import BackoffBus
from ..simulators.clocks import PERIODS_PS, power_up
from ..simulators.interface import PROGRESS_FD_VARIABLE
from .vector_run import VectorRun
from .vectors import read_image


@cocotb.test()
async def drive_vectors(dut: Any) -> None:
    """Drive the vectors in the directories 0, 1, 2 and so on, without a reset between them."""
    config = load_config(Path("config.toml"))
    pins = json.loads(Path("pins.json").read_text())
    periods_ps = pins["periods_ps"] or PERIODS_PS
    await power_up(dut, config, periods_ps, pins["idle_values"])
    driver = Driver(BackoffBus(dut, periods_ps["clk"]), config)
    loaded_image, index = None, 0
    with open(int(os.environ[PROGRESS_FD_VARIABLE]), "w", buffering=1) as progress_pipe:
        while (directory := Path(str(index))).is_dir():
            with (directory / "log").open("w") as log:
                vector = VectorRun(dut, config, driver, directory, periods_ps, log, progress_pipe)
                image = read_image(directory)
                watchdog = cocotb.start_soon(vector.run_watchdog(len(image)))
                if image != loaded_image:
                    await driver.load(image)
                await vector.drive_vector()
                watchdog.cancel()
            print("done", file=progress_pipe)
            loaded_image, index = image, index + 1
