"""The memory self-test of whole cores, with stuck bits in the RAM models."""

import random
from dataclasses import replace
from pathlib import Path

import pytest
from amaranth.sim import Simulator

from tritwave import bundle
from tritwave_hw.core import Core
from tritwave_hw.driver import Driver
from tritwave_sw.errors import InputError
from tritwave_sw.support.tools import run_tool

BENCH = "tritwave_testbench"


@pytest.mark.parametrize("name", [pytest.param("chip", marks=pytest.mark.slow), "serial"])
def test_stuck_bits_are_found_in_every_ram(cores, read_instances, run_testbench, name):
    rng, faults = random.Random(0), []
    for module in read_instances(cores[name]).values():
        if module["name"].startswith("tritwave_ram_"):
            ((words, memory),) = module["memories"].items()
            depth, width = memory["size"], memory["width"]
            for value, address in enumerate((depth - 1, rng.randrange(depth))):
                bit = f"{module['scope']}.{words}[{address}][{rng.randrange(width)}]"
                faults.append(f"{bit} = {value}")
    cases = "\n".join(f"{index}: {fault};" for index, fault in enumerate(faults))
    # After the last fault, the test runs on the clean core, which then classifies.
    monitor = f"""
        integer fault;
        always @(negedge {BENCH}.clk) case (fault) {cases} endcase
        initial begin
            #1 disable {BENCH}.main;
            {BENCH}.reset_core;
            for (fault = 0; fault <= {len(faults)}; fault = fault + 1) begin
                {BENCH}.run_memory_test;
                $write("%0d", {BENCH}.read_data[1]);
            end
            {BENCH}.load_network;
            {BENCH}.play_events;
            $display(" %0d results", {BENCH}.result_count);
            $finish;
        end"""
    assert len(faults) >= 8
    assert run_testbench(cores[name], monitor=monitor) == (0, f"{'0' * len(faults)}1 5 results\n")


def test_memory_test_is_locked_while_running_and_invalidates_the_network(cores, run_testbench):
    monitor = f"""
        initial begin
            #1 disable {BENCH}.main;
            {BENCH}.reset_core;
            {BENCH}.load_network;
            {BENCH}.run_transfer(1, 'h1fc, 1);
            $display("refused %b", {BENCH}.bus_error);
            {BENCH}.write_register('h08, 0);
            {BENCH}.wait_until_idle;
            $display("status %0d", {BENCH}.read_data);
            {BENCH}.write_register('h1fc, 1);
            {BENCH}.check_register("passed", 'h1fc, 2, 0);
            {BENCH}.check_register("busy", 'h10, 7, 1);
            {BENCH}.wait_until_idle;
            $display("status %0d", {BENCH}.read_data);
            $finish;
        end"""
    assert run_testbench(cores["chip"], monitor=monitor) == (0, "refused 1\nstatus 4\nstatus 0\n")


class Apb:
    def __init__(self, ctx, bus):
        self._ctx, self._bus = ctx, bus

    async def read(self, address, **pins):
        ctx, bus = self._ctx, self._bus
        for name, value in {"paddr": address, "pwrite": 0, "psel": 1, "penable": 1, **pins}.items():
            ctx.set(getattr(bus, name), value)
        (data,) = await ctx.tick().sample(bus.prdata).until(bus.pready)
        return data

    async def write(self, address, words):
        for word in words:
            await self.read(address, pwrite=1, pwdata=word, pstrb=0b1111)


def test_python_driver_runs_the_test_in_amaranth_simulator(cores):
    async def run_host(ctx):
        driver = Driver(bus := Apb(ctx, core.bus), config, max_polls=2000)
        assert await driver.read("memory_test") == {"start": 0, "passed": 0}
        assert await driver.run_memory_test() is True
        with pytest.raises(InputError, match="memory_test = true"):
            await Driver(bus, cores["plain"]).run_memory_test()

    config = replace(cores["plain"], dft=True, memory_test=True, power_gating=True)
    simulator = Simulator(core := Core(config))
    simulator.add_clock(1e-6)
    simulator.add_testbench(run_host)
    simulator.run()


C_HOST = """
#include <stdio.h>
#include <stdint.h>
static uint32_t read_register(const volatile void *pointer);
static void write_register(const volatile void *pointer, uint32_t word);
#define TRITWAVE_READ read_register
#define TRITWAVE_WRITE write_register
#include "tritwave.c"
static tritwave_t core;
static int busy_polls, is_faulty;
static uint32_t read_register(const volatile void *pointer) {
    if (pointer == &core.status) return busy_polls ? busy_polls--, 1 : 0;
    if (pointer == &core.memory_test) return busy_polls || is_faulty ? 0 : 2;
    return pointer == &core.id ? 0x54524954 : 0;
}
static void write_register(const volatile void *pointer, uint32_t word) {
    if (pointer == &core.memory_test && word == 1) printf("start "), busy_polls = 3;
}
int main(void) {
    for (int passed; is_faulty < 2; is_faulty++)
        if (!tritwave_run_memory_test(&core, &passed)) printf("%d ", passed);
}
"""


def test_c_driver_waits_for_the_result(cores, program, tmp_path):
    texts = bundle._generate_register_header(cores["chip"]) | {"host.c": C_HOST}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    firmware = Path(bundle.__file__).with_name("firmware")
    run_tool([program("gcc"), "-Wall", "-Werror", "-I.", f"-I{firmware}", "host.c"], tmp_path)
    assert run_tool([tmp_path / "a.out"], tmp_path).strip() == "start 1 start 0"
