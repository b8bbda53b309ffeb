import pytest
from amaranth import ClockDomain, DomainRenamer, Module
from amaranth.sim import Simulator


@pytest.fixture
def simulate():
    """Runs test benches on a block in Amaranth's simulator, with every domain on one clock."""

    def run(block, *benches):
        m = Module()
        m.domains.sync = ClockDomain()
        domains = ("active", "engine", "load", "store", "timer")
        m.submodules.block = DomainRenamer(dict.fromkeys(domains, "sync"))(block)
        simulator = Simulator(m)
        simulator.add_clock(1e-6)
        for bench in benches:
            simulator.add_testbench(bench)
        simulator.run()

    return run
