"""Directed tests of `d1_bridge` with full queues, and of the order in which it makes its requests."""

from itertools import pairwise, product

from ....hw.common.axi import Burst
from ....hw.config import NODE_ADDRESS_BITS, BridgeConfig
from ....hw.d1.bridge.lane import REGISTER_BASE
from ....hw.d1.dma.packets import CLASSES, Packet
from ....sim.golden.d1.network import Message
from ....sim.golden.noc.mesh import Node
from ...kit import case
from ...noc.links import Receiver, Sender
from .bench import HOME, Bench, BridgeRig
from .bursts import RawHost, Shape

RESULT_OF = {"aw": "b", "ar": "r"}
CYCLES_TO_REQUEST = 8
"""More than a beat takes from AXI to the mesh."""


def offer_beat(host: RawHost, channel: str, node: Node, address: int, tag: int = 0) -> None:
    """A burst of one byte, on `aw` or `ar`. A write has no strobe set, so it changes nothing."""
    host.announce(channel, node, Shape(Burst.INCR.value, address, 1, 0), tag)
    if channel == "aw":
        host.offer("w", last=1)


def patience(config: BridgeConfig) -> int:
    return 2000 + 150 * config.beats


@case(cycles=patience)
async def it_keeps_exactly_its_limit_of_beats_in_flight(rig: BridgeRig) -> None:
    """First the node does not answer, and then the host does not take the answers."""
    bench, host, limit = Bench(rig), RawHost(rig), rig.config.beats
    requests = rig.monitor("requests_flit").beats
    for (channel, result), node_is_slow in product(RESULT_OF.items(), (True, False)):
        tags = [bench.random.getrandbits(rig.config.id_bits) for _ in range(2 * limit + 3)]
        before = len(requests)
        if node_is_slow:
            bench.nodes.held.add(HOME)
        else:
            host.stall[result] = 1
        await rig.step(2)
        for tag in tags:
            offer_beat(host, channel, HOME, 0, tag)
        await rig.step(6 * limit + 4 * CYCLES_TO_REQUEST)
        assert len(requests) - before == limit, f"{len(requests) - before} beats of {channel} are in flight"

        bench.nodes.held.clear()
        host.stall[result] = 0.5
        answers = await host.collect(result, len(tags))
        assert [(beat["id"], beat["resp"]) for beat in answers] == [(tag, 0) for tag in tags]
        await bench.settle()


@case(cycles=10_000, when=lambda config: min(config.column_bits, config.row_bits) > 1)
async def a_beat_waits_for_the_one_before_only_if_its_target_differs(rig: BridgeRig) -> None:
    """A target is a node and one of its two address spaces. Each of its bits is the only one to differ."""
    config, host, random = rig.config, RawHost(rig), rig.new_random()
    link = {"classes": CLASSES, "slots": config.slots}
    requests, responses = Receiver(rig, "requests", **link).monitor.beats, Sender(rig, "responses", **link)
    columns, rows = (1 << config.column_bits) - 1, (1 << config.row_bits) - 1
    rig.write("columns", columns)
    rig.write("rows", rows)

    def place(address: int) -> tuple[Node, int]:
        y, x = divmod(address >> NODE_ADDRESS_BITS, 1 << config.column_bits)
        return (x, y), address & REGISTER_BASE

    def exists(address: int) -> bool:
        (x, y), _ = place(address)
        return x < columns and y < rows

    flips = [1 << bit for bit in range(NODE_ADDRESS_BITS - 1, config.address_bits)]
    for (channel, result), flip in product(RESULT_OF.items(), [*flips, *[0] * len(flips)]):
        drawn = (random.getrandbits(config.address_bits) for _ in range(1000))
        first = next(address for address in drawn if exists(address) and exists(address ^ flip))
        for address in (first, first ^ flip):
            offer_beat(host, channel, *place(address))
        await rig.step(2 * CYCLES_TO_REQUEST)
        assert len(requests) == (1 if flip else 2), f"{channel} to {first:#x} and then {first ^ flip:#x}"

        answer = Message(Packet.DATA if channel == "ar" else Packet.ACKNOWLEDGE)
        for _ in range(2):
            await rig.until(lambda: requests)
            requests.pop()
            responses.send({"header": answer.header, "channel": 1})
        await host.collect(result, 2)


@case(cycles=2000, when=lambda config: config.beats >= 16)
async def reads_and_writes_take_turns(rig: BridgeRig) -> None:
    bench, host, beats = Bench(rig), RawHost(rig), 16
    for channel in RESULT_OF:
        host.announce(channel, HOME, Shape(Burst.FIXED.value, 0, beats, 0))
    for beat in range(1, beats + 1):
        host.offer("w", last=beat == beats)
    await host.collect("b", 1)
    await host.collect("r", beats)
    flits = rig.monitor("requests_flit").beats[2:-2]  # At the ends, one kind may have nothing to send.
    kinds = [Message.decode(flit["header"], flit["data"]).kind for flit in flits]
    assert all(one != other for one, other in pairwise(kinds)), f"they went as {kinds}"
    await bench.settle()
