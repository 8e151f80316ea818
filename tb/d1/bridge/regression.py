"""The `d1_bridge` testbench: cocotbext-axi on one side, and the model's nodes on the other."""

from itertools import product

from cocotbext.axi import AxiResp

from ....hw.common.axi import PAGE_BYTES, Burst, Response
from ....hw.config import LINE_BYTES, PRESETS, BridgeConfig
from ....hw.d1.bridge.bursts import WRAP_BEATS
from ....hw.d1.bridge.lane import REGISTER_BASE
from ....hw.d1.dma.packets import CLASSES, REQUESTS, Packet
from ....hw.d1.registers import STRIDE
from ....hw.noc.link.flit import TIME_BITS
from ....sim.golden.d1.network import Message
from ....sim.golden.noc.mesh import Node, Rectangle
from ...kit import case
from ...noc.flits import flow_of, rectangle_of
from ...noc.links import Receiver, Sender
from .bench import HOME, PAGES, SIZE, Bench, BridgeRig
from .bursts import RawHost, Shape, random_shape
from .host import FIELDS, Host

REGRESSION = (BridgeConfig(), BridgeConfig(**PRESETS["tiny"][BridgeConfig]))


@case(cycles=1500)
async def showcase(rig: BridgeRig) -> None:
    """The host writes a word to a node and reads it back. Then a burst that is not aligned."""
    bench, host = Bench(rig), Host(rig, rig.config)
    bench.nodes.latency = range(4, 5)
    with rig.in_view():
        word = (42).to_bytes(4, "little")
        await host.write(bench.mesh.nodes[-1], 0x40, word)
        assert await host.read(bench.mesh.nodes[-1], 0x40, len(word)) == word
        await rig.step()

    content = bench.random.randbytes(5 * rig.config.data_bytes)
    await host.write(bench.mesh.nodes[-1], 0x103, content)
    assert await host.read(bench.mesh.nodes[-1], 0x103, len(content)) == content


@case(cycles=60_000)
async def random_traffic_matches_the_model(rig: BridgeRig) -> None:
    bench, host = Bench(rig), Host(rig, rig.config)
    for slow in ("", "mesh", *FIELDS):
        host.stall = {name: 0.8 if name == slow else 0.2 * bool(slow) for name in FIELDS}
        bench.nodes.disturb(0.7 if slow == "mesh" else 0.1)
        await bench.run_random(host, 24)
    await bench.settle()


@case(cycles=60_000)
async def every_kind_of_burst_with_any_strobes(rig: BridgeRig) -> None:
    random = rig.new_random()
    await write_and_read_back(rig, [random_shape(random, rig.config, PAGES) for _ in range(70)])


@case(cycles=200_000)
async def each_wrapping_burst_and_each_crossing_of_a_line_has_its_addresses(rig: BridgeRig) -> None:
    """Only a beat's line and its lanes show. So every size crosses a line from each beat within one."""
    random = rig.new_random()
    shapes = []
    for size in range(rig.config.data_bytes.bit_length()):
        for beats in WRAP_BEATS:
            container = random.randrange(0, SIZE, beats << size)
            starts = range(container, container + (beats << size), 1 << size)
            shapes += [Shape(Burst.WRAP.value, start, beats, size) for start in starts]
        for offset in range(0, LINE_BYTES, 1 << size):
            line = random.randrange(0, PAGE_BYTES - LINE_BYTES, LINE_BYTES)
            shapes.append(Shape(Burst.INCR.value, line + offset, 1 + (LINE_BYTES - offset >> size), size))
    await write_and_read_back(rig, shapes)


async def write_and_read_back(rig: BridgeRig, shapes: list[Shape]) -> None:
    bench, host, width = Bench(rig), RawHost(rig), rig.config.data_bytes
    random = bench.random
    host.disturb(0.2)
    bench.nodes.disturb(0.05)
    bursts = [
        (random.choice(bench.mesh.nodes), shape, random.getrandbits(rig.config.id_bits)) for shape in shapes
    ]
    for node, shape, tag in bursts:
        host.announce("aw", node, shape, tag)
        for number, span in enumerate(shape.spans(), start=1):
            word, chosen = random.randbytes(width), [byte for byte in span if random.random() < 0.7]
            for byte in chosen:
                bench.expected[node][byte] = word[byte % width]
            strobes = sum(1 << byte % width for byte in chosen)
            host.offer("w", data=int.from_bytes(word, "little"), strb=strobes, last=number == shape.beats)
    assert await host.collect("b", len(bursts)) == [{"id": tag, "resp": 0} for _, _, tag in bursts]
    bench.check_memory()

    for burst in bursts:
        host.announce("ar", *burst)
    for node, shape, tag in bursts:
        beats = await host.collect("r", shape.beats)
        for beat, span in zip(beats, shape.spans(), strict=True):
            got = beat["data"].to_bytes(width, "little")[span.start % width :][: len(span)]
            assert got == bench.expected[node][span.start : span.stop], f"{shape} is wrong at {span.start:#x}"
            assert (beat["id"], beat["resp"], beat["last"]) == (tag, 0, beat is beats[-1]), f"{shape}: {beat}"
    await bench.settle()


@case(cycles=10_000)
async def a_burst_that_axi_forbids_is_refused_whole(rig: BridgeRig) -> None:
    bench, host = Bench(rig), RawHost(rig)
    widest, incr, wrap = rig.config.data_bytes.bit_length() - 1, Burst.INCR.value, Burst.WRAP.value
    near_misses = {
        Shape(incr, PAGE_BYTES - 8, 3, 2): Shape(incr, PAGE_BYTES - 9, 3, 2),
        Shape(incr, 0, 2, widest + 1): Shape(incr, 0, 2, widest),
        Shape(wrap, 8, 3, 2): Shape(wrap, 8, 4, 2),
        Shape(wrap, 8, 1, 2): Shape(wrap, 8, 2, 2),
        Shape(wrap, 8, 32, 2): Shape(wrap, 8, 16, 2),
        Shape(wrap, 9, 4, 1): Shape(wrap, 9, 4, 0),
        Shape(len(Burst), 0, 2, 0): Shape(Burst.FIXED.value, 0, 2, 0),
    }
    for pair in near_misses.items():
        for shape, response in zip(pair, (Response.SLVERR, Response.OKAY), strict=True):
            for channel in ("aw", "ar"):
                host.announce(channel, HOME, shape)
            for beat in range(1, shape.beats + 1):
                host.offer("w", strb=int(response == Response.SLVERR), last=beat == shape.beats)
            beats = await host.collect("b", 1) + await host.collect("r", shape.beats)
            assert {Response(beat["resp"]) for beat in beats} == {response}, f"{shape} gave {beats}"
    await bench.settle()


@case(cycles=10_000)
async def what_does_not_exist_is_an_error_and_harms_nothing_else(rig: BridgeRig) -> None:
    bench, host = Bench(rig), Host(rig, rig.config)
    host.disturb(0.2)
    bench.nodes.disturb(0.2)
    x, y = last = bench.mesh.nodes[-1]
    bench.nodes.endpoints[last].damaged.add(LINE_BYTES)
    far = (2**rig.config.column_bits - 1, 2**rig.config.row_bits - 1)
    accesses: list[tuple[Node, int, AxiResp]] = [
        *((node, 0, AxiResp.DECERR) for node in ((x + 1, y), (x, y + 1), (0, y + 1), far)),
        *((last, address, AxiResp.DECERR) for address in (SIZE, REGISTER_BASE - 16, REGISTER_BASE)),
        (last, LINE_BYTES, AxiResp.SLVERR),
        *((last, address, AxiResp.OKAY) for address in (0, 2 * LINE_BYTES, SIZE - 16) * 3),
    ]
    bench.random.shuffle(accesses)
    held = [bytes(bench.expected[last][at:][:16] if not resp else 16) for _, at, resp in accesses]
    reads = await host.results([host.begin_read(node, at, 16) for node, at, _ in accesses])
    assert [read.data for read in reads] == held
    pairs = zip(accesses, held, strict=True)
    writes = await host.results([host.begin_write(node, at, content) for (node, at, _), content in pairs])
    for results in (reads, writes):
        assert [result.resp for result in results] == [resp for _, _, resp in accesses]

    # A burst goes on past a bad line, which its response still reports.
    [result] = await host.results([host.begin_write(last, 0, bytes(3 * LINE_BYTES))])
    assert result.resp == AxiResp.SLVERR
    for line in (0, 2 * LINE_BYTES):
        bench.expected[last][line : line + LINE_BYTES] = bytes(LINE_BYTES)
    await bench.settle()


@case(cycles=1000)
async def a_burst_reports_an_error_that_its_last_beat_did_not_have(rig: BridgeRig) -> None:
    bench, host, width = Bench(rig), RawHost(rig), rig.config.data_bytes
    bench.nodes.endpoints[HOME].registers[STRIDE] = 0
    for beats, response in ((2, Response.DECERR), (1, Response.OKAY)):
        start = REGISTER_BASE + STRIDE - (beats - 1) * width
        host.announce("aw", HOME, Shape(Burst.INCR.value, start, beats, width.bit_length() - 1))
        for beat in range(1, beats + 1):
            host.offer("w", strb=1, last=beat == beats)
        assert await host.collect("b", 1) == [{"id": 0, "resp": response.value}]
    await bench.settle()


@case(cycles=10_000)
async def it_reaches_any_node_of_the_largest_mesh(rig: BridgeRig) -> None:
    """Every bit of a request's envelope is checked, and the answers come in either class."""
    config, host, random = rig.config, RawHost(rig), rig.new_random()
    link = {"classes": CLASSES, "slots": config.slots}
    requests, responses = Receiver(rig, "requests", **link), Sender(rig, "responses", **link)
    for _ in range(100):
        columns, rows = (random.randrange(1, 1 << bits) for bits in (config.column_bits, config.row_bits))
        node, now = (random.randrange(columns), random.randrange(rows)), random.getrandbits(TIME_BITS)
        for pin, value in {"columns": columns, "rows": rows, "now": now}.items():
            rig.write(pin, value)
        address, reads = random.randrange(0, REGISTER_BASE, LINE_BYTES), random.getrandbits(1)
        host.announce("ar" if reads else "aw", node, Shape(Burst.INCR.value, address, 1, 0))
        if not reads:
            host.offer("w", strb=1, last=1)
        await rig.until(lambda: requests.monitor.beats)
        flit = requests.monitor.beats.pop()
        assert (rectangle_of(flit), flow_of(flit)) == (Rectangle.at(node), ((0, rows), REQUESTS)), flit
        assert (flit["birth"], flit["skip_source"]) == (now, 0), flit
        assert Message.decode(flit["header"], flit["data"]).address == address
        answer = Message(Packet.DATA if reads else Packet.ACKNOWLEDGE)
        responses.send({"header": answer.header, "channel": random.randrange(CLASSES)})
        assert (await host.collect("r" if reads else "b", 1))[0]["resp"] == Response.OKAY.value
        await rig.until(lambda: responses.settled)


@case(cycles=10_000)
async def registers_and_memory_are_answered_in_order(rig: BridgeRig) -> None:
    bench, host = Bench(rig), Host(rig, rig.config)
    bench.nodes.disturb(0.4)
    offsets = range(0, 3 * STRIDE, STRIDE)
    values = {place: bench.random.randbytes(8) for place in product(bench.mesh.nodes[-2:], offsets)}
    for node, offset in values:
        bench.nodes.endpoints[node].registers[offset] = 0
    await host.succeed([host.begin_write(node, REGISTER_BASE + at, v) for (node, at), v in values.items()])
    begun, expected = [], []
    for (node, offset), value in values.items():
        assert bench.nodes.endpoints[node].registers[offset] == int.from_bytes(value, "little")
        begun += [host.begin_read(node, base + offset, 8) for base in (REGISTER_BASE, 0)]
        expected += [value, bench.expected[node][offset:][:8]]
    rewrites = [host.begin_write(node, REGISTER_BASE + at + 5, v[5:]) for (node, at), v in values.items()]
    assert [
        result.data for result in await host.succeed(begun + rewrites) if hasattr(result, "data")
    ] == expected
    await bench.settle()


@case(cycles=2000)
async def a_write_is_answered_only_once_it_has_committed(rig: BridgeRig) -> None:
    bench, host, width = Bench(rig), Host(rig, rig.config), rig.config.data_bytes
    bench.nodes.held.add(HOME)
    bench.expected[HOME][: 2 * width] = content = bench.random.randbytes(2 * width)
    write = host.begin_write(HOME, 0, content)
    await rig.step(100)
    assert len(host.monitors["w"].beats) == 2 and not rig.read("axi_bvalid") and not rig.read("idle")
    bench.nodes.held.clear()
    await rig.until(lambda: rig.read("axi_bvalid"))
    bench.check_memory()
    await host.succeed([write])


@case(cycles=2000)
async def it_is_not_idle_while_a_read_waits_for_its_node_or_its_host(rig: BridgeRig) -> None:
    bench, host = Bench(rig), Host(rig, rig.config)
    bench.nodes.held.add(HOME)
    host.stall["r"] = 1
    read = host.begin_read(HOME, 0, 4)
    await rig.until(lambda: host.monitors["ar"].beats)
    for cycle in range(100):
        await rig.step()
        assert not rig.read("idle"), f"idle is high {cycle} cycles into a read"
        if cycle == 50:
            bench.nodes.held.clear()
    host.stall["r"] = 0
    await host.succeed([read])
    await bench.settle()


@case(cycles=2000)
async def no_valid_waits_for_ready_and_no_channel_for_another(rig: BridgeRig) -> None:
    bench, host = Bench(rig), Host(rig, rig.config)
    for stopped, other in (("b", "r"), ("r", "b"), ("aw", "r"), ("w", "r"), ("ar", "b")):
        host.stall[stopped] = 1
        await rig.step(2)
        answered = len(host.monitors[other].beats)
        begun = [host.begin_write(HOME, 0, bench.expected[HOME][:4]), host.begin_read(HOME, 8, 4)]
        await rig.step(40)
        assert len(host.monitors[other].beats) == answered + 1, f"{other} waits for {stopped}"
        if stopped in ("b", "r"):
            assert rig.read(f"axi_{stopped}valid") and not rig.read(f"axi_{stopped}ready")
        host.stall[stopped] = 0
        await host.succeed(begun)


@case(cycles=5000, when=lambda config: config.beats >= 16 and config.slots >= 4)
async def bursts_stream_at_a_beat_a_cycle(rig: BridgeRig) -> None:
    """The round trip takes half of the beats that can be in flight, and there are eight bursts."""
    bench, host, width = Bench(rig), RawHost(rig), rig.config.data_bytes
    bench.nodes.latency = range(rig.config.beats // 4, rig.config.beats // 4 + 1)
    for address in range(0, 128 * width, 16 * width):
        host.announce("aw", HOME, Shape(Burst.INCR.value, address, 16, width.bit_length() - 1))
        for beat in range(16):
            host.offer("w", last=beat == 15)
    await host.collect("b", 8)
    for address in range(0, 128 * width, 16 * width):
        host.announce("ar", HOME, Shape(Burst.INCR.value, address, 16, width.bit_length() - 1))
    await host.collect("r", 128)
    for channel in ("w", "r"):
        cycles = host.monitors[channel].cycles[8:]  # Before those, the address is on its way.
        assert cycles[-1] - cycles[0] == len(cycles) - 1, f"{channel} has gaps: {cycles}"


@case(cycles=20_000)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: BridgeRig) -> None:
    bench, host = Bench(rig), Host(rig, rig.config)
    host.disturb(0.3)
    bench.nodes.disturb(0.3)
    for _ in range(3):
        bench.begin_random(host, 2)
        await rig.step(bench.random.randrange(5, 15))
        assert not rig.read("idle")
        await rig.reset()
        host.reset()
        bench.nodes.reset()
        await rig.step(2)
        assert rig.read("idle")
    bench.expected = {node: memory.copy() for node, memory in bench.mesh.memory.items()}
    await bench.run_random(host, 20)
    await bench.settle()
