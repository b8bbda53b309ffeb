"""Proofs that the engine terminates for all legal descriptors, and of its population count."""

from collections.abc import Iterable

from amaranth import Cat, Mux, Signal
from amaranth.lib import data

from tritwave_hw.config import Config
from tritwave_hw.rtl.engine.adder import count_ones
from tritwave_hw.rtl.engine.address_generator import AddressGenerator
from tritwave_hw.rtl.engine.loader import is_legal_descriptor
from tritwave_hw.rtl.engine.raster_scanner import RasterScanner
from tritwave_hw.rtl.engine.scanner import Scanner
from tritwave_hw.rtl.engine.sequencer import Sequencer
from tritwave_hw.rtl.lib.bits import build_mux
from tritwave_hw.target.descriptor import Sink, Source, descriptor_layout

from .prover import Proof, implies


def _add_legal_descriptor(proof: Proof, config: Config) -> data.View:
    layer = proof.add_constant(descriptor_layout(config))
    proof.assume([is_legal_descriptor(layer, config)])
    return layer


def build_sequencer_proof(config: Config) -> Proof:
    """The sequencer terminates if the pipeline drains after each channel tile."""
    proof = Proof()
    sequencer = proof.add_component(Sequencer(config), "engine")
    layers = [_add_legal_descriptor(proof, config) for _ in range(config.layers)]
    classifier_index = proof.add_constant(range(config.layers))
    address = Signal.like(sequencer.descriptor_address)
    with proof.m.If(sequencer.descriptor_read):
        proof.m.d.sync += address.eq(sequencer.descriptor_address)
    proof.m.d.comb += sequencer.layer.eq(build_mux(address, [layer.as_value() for layer in layers]))
    proof.drive_freely(sequencer.start, sequencer.skip, sequencer.window_count, sequencer.drained)
    proof.drive_freely(sequencer.layer_pending)
    proof.assume(
        [
            classifier_index < config.layers,
            implies(address == classifier_index, sequencer.layer.sink == Sink.SCORES),
        ]
    )
    idle, tile_start, skipped = ~sequencer.busy, sequencer.tile_start, sequencer.layer_skipped
    read_out = sequencer.score_valid | sequencer.score_partial
    tile_rank = sequencer.split_index, sequencer.tile.first_channel, sequencer.layer_index
    score_rank = ~sequencer.split_index, sequencer.score_class
    proof.assert_always({"no descriptor after the classifier is read": address <= classifier_index})
    proof.assert_increasing("channel tiles are in increasing order", tile_start, idle, *tile_rank)
    proof.assert_increasing(
        "scores are in increasing order", read_out, idle | tile_start, *score_rank
    )
    proof.assert_increasing(
        "skipped layers are in increasing order", skipped, idle, sequencer.layer_index
    )
    progress = tile_start | read_out | skipped
    is_unblocked = sequencer.drained & ~sequencer.layer_pending
    goal = "the sequencer waits only for the pipeline and for descriptors"
    proof.assert_within(goal, 2, is_unblocked, idle | progress)
    proof.add_cover(
        "the last layer is scored", sequencer.score_valid & (address == config.layers - 1)
    )
    return proof


def build_scanner_proof(config: Config) -> Proof:
    proof = Proof()
    scanner_class = RasterScanner if config.is_serial else Scanner
    scanner = proof.add_component(scanner_class(config), "engine")
    proof.m.d.comb += scanner.layer.eq(_add_legal_descriptor(proof, config))
    blocks, idle = scanner.blocks, ~scanner.busy
    rank: tuple[Signal, ...] = blocks.payload.x, blocks.payload.y
    proof.drive_freely(scanner.start, blocks.ready)
    if not config.is_serial:
        proof.drive_freely(scanner.occupancy.rows, scanner.occupancy.columns)
        proof.drive_freely(scanner.lower_occupancy.columns)
        rank = scanner.pool_position.x, scanner.pool_position.y, *rank
    proof.assume([implies(scanner.start, idle)])
    proof.assert_increasing(
        "blocks are in increasing order", blocks.valid & blocks.ready, idle, *rank
    )
    proof.assert_within(
        "the scanner emits a block or ends", config.extent + 1, scanner.busy, blocks.valid | idle
    )
    proof.add_cover("the last block", blocks.valid & (blocks.payload.y == config.extent - 1))
    return proof


def build_address_generator_proof(config: Config) -> Proof:
    proof = Proof()
    generator = proof.add_component(AddressGenerator(config), "engine")
    blocks, step = generator.blocks, generator.step
    proof.m.d.comb += generator.layer.eq(_add_legal_descriptor(proof, config))
    proof.drive_freely(blocks.valid, blocks.payload, generator.blocks_pending)
    proof.drive_freely(generator.start, generator.split_index, generator.pool_position)
    proof.assume([implies(generator.start, ~generator.busy)])
    counters = [loop.counter for loop in generator.loops.values()]
    kernel, pool, inner_count = counters[:-2], counters[-2:], config.accumulator_count // 2
    interleaved_rank = Cat(*pool[:inner_count], *kernel, *pool[inner_count:])
    rank = Mux(generator.layer.pool_first, interleaved_rank, Cat(counters))
    block_ended = blocks.ready | ~generator.busy
    goal = "a block's micro-ops are in increasing order"
    proof.assert_increasing(goal, step.valid, block_ended, rank)
    progress = step.valid | block_ended
    proof.assert_within(
        "a micro-op waits only for its weights", config.slices, generator.busy, progress
    )
    if config.ram_ports == 1:
        layer = generator.layer
        shares_ram = (layer.source == Source.MAP) & (layer.sink == Sink.MAP)
        after_block = proof.get_previous(step.valid & step.last_partial & step.last_pool)
        goal = "a write has a cycle without a read after each block"
        proof.assert_always({goal: implies(shares_ram & after_block, ~generator.micro_op.valid)})
    is_later = ~step.first_partial & ~step.first_pool
    proof.add_cover("a block of several micro-ops", step.valid & is_later)
    return proof


def build_adder_proof(widths: Iterable[int]) -> Proof:
    proof = Proof()
    for width in widths:
        vectors = [proof.add_input(width), proof.add_input(width)]
        (count,) = count_ones(proof.m, f"tree{width}", vectors)
        proof.assert_always(
            {f"the tree counts the ones of 2 x {width} bits": count == sum(Cat(vectors))}
        )
    proof.add_cover("all ones", count == 2 * width)
    return proof
