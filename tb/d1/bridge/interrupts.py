"""Tests of the bridge's own registers, of its interrupt, and of its C driver."""

from cocotbext.axi import AxiResp

from ....hw.common.axi import PAGE_BYTES
from ....hw.common.register_map import Access
from ....hw.config import LINE_BYTES, NODE_ADDRESS_BITS
from ....hw.d1 import registers as node_registers
from ....hw.d1.bridge.registers import COUNT_BITS, IDENTITY, OWN_BASE, REGISTERS
from ....hw.d1.dma.packets import CLASSES, RESPONSES, Packet
from ....sim.golden.d1.network import Message
from ...kit import case
from ...noc.links import Sender
from .bench import HOME, Bench, BridgeRig
from .driver import EXIT, FAULT, Driver, Outcome, give_registers, notify
from .host import Host

FAULT_VALID = 1 << 31


async def get(host: Host, *names: str) -> list[int]:
    begun = [host.begin_read(HOME, OWN_BASE + REGISTERS[name].offset, 4) for name in names]
    return [int.from_bytes(result.data, "little") for result in await host.succeed(begun)]


async def put(host: Host, name: str, value: int) -> None:
    await host.write(HOME, OWN_BASE + REGISTERS[name].offset, value.to_bytes(4, "little"))


@case(cycles=20_000)
async def its_own_registers_answer_among_traffic_for_the_mesh(rig: BridgeRig) -> None:
    bench, host, config = Bench(rig), Host(rig, rig.config), rig.config
    random = bench.random
    host.disturb(0.2)
    bench.nodes.disturb(0.2)
    sizes = bytes((config.column_bits, config.row_bits, bench.mesh.columns, bench.mesh.rows))
    held = {each.offset: 0 for each in REGISTERS}
    held |= {REGISTERS["id"].offset: IDENTITY, REGISTERS["config"].offset: int.from_bytes(sizes, "little")}
    for register in [*REGISTERS] * 2 + [REGISTERS["exits_wanted"], REGISTERS["irq_enable"]] * 6:
        writes, reads = bench.begin_random(host, 2)
        first = random.choice((0, 0, 1, 2, 4))
        content = random.randbytes(random.randint(1, 4))
        address = OWN_BASE + register.offset
        [result] = await host.results([host.begin_write(HOME, address + first, content)])
        assert result.resp == (AxiResp.DECERR if register.access is Access.READ_ONLY else AxiResp.OKAY)
        if register.access is Access.READ_WRITE:
            line = bytearray(held[register.offset].to_bytes(LINE_BYTES, "little"))
            line[first : first + len(content)] = content
            held[register.offset] = int.from_bytes(line, "little") & register.mask
        count = max(config.data_bytes, 8)
        assert await host.read(HOME, address, count) == held[register.offset].to_bytes(count, "little")
        await host.succeed(writes)
        assert [result.data for result in await host.succeed(list(reads))] == list(reads.values())

    # Each of these is one bit of its address from a register, or is the first line past them all.
    wanted = OWN_BASE + REGISTERS["exits_wanted"].offset
    flips = range((max(held) + LINE_BYTES).bit_length() - 1, config.address_bits)
    for address in (OWN_BASE + max(held) + LINE_BYTES, *(wanted ^ 1 << bit for bit in flips)):
        begun = [host.master.init_write(address, b"\xff\xff"), host.master.init_read(address, 4)]
        assert {result.resp for result in await host.results(begun)} == {AxiResp.DECERR}, hex(address)
    assert await get(host, *(each.name for each in REGISTERS)) == list(held.values())
    await bench.settle()


@case(cycles=20_000)
async def notices_raise_the_events_that_are_enabled(rig: BridgeRig) -> None:
    host, random = Host(rig, rig.config), rig.new_random()
    link = Sender(rig, "responses", classes=CLASSES, slots=rig.config.slots)
    exits = fault = status = 0
    for notices in (*random.choices((1, 2, 3), k=60), 1500):
        # The registers at (0, 0) are there in any mesh.
        columns, rows = (random.randint(1, 255) for _ in range(2))
        rig.write("columns", columns)
        rig.write("rows", rows)
        enabled = random.randrange(4)
        wanted = random.choice((exits + random.randrange(4), exits + 1, 1 << random.randrange(COUNT_BITS)))
        await put(host, "irq_enable", enabled)
        await put(host, "exits_wanted", wanted)
        for _ in range(notices):
            x, y, events = random.getrandbits(8), random.getrandbits(8), random.choice((1, 1, 2, 3))
            header = Message(Packet.NOTICE).header
            link.send({"header": header, "data": events, "source_x": x, "source_y": y, "channel": RESPONSES})
            exits += events & EXIT
            status |= events & (FAULT | EXIT * (exits >= wanted))
            fault = fault or (FAULT_VALID | y << 8 | x) * bool(events & FAULT)
        await rig.until(lambda: link.settled)
        await rig.until(lambda: rig.read("idle"))
        assert rig.read("irq") == bool(status & enabled), f"irq, with events {status} and enables {enabled}"
        config, *state = await get(host, "config", "exits", "fault", "irq_status")
        assert (config >> 16, state) == (rows << 8 | columns, [exits, fault, status])

        cleared = random.choice((3, 3, 2, 1, 0))
        await put(host, "irq_status", cleared)
        status &= ~cleared
        await rig.step(2)
        assert rig.read("irq") == bool(status & enabled)
        clears = random.random() < 0.3
        await put(host, "control", clears)
        if clears:
            exits = fault = 0

    await put(host, "irq_enable", EXIT | FAULT)
    await rig.reset()
    host.reset()
    link.reset()
    assert await get(host, "exits", "exits_wanted", "fault", "irq_status", "irq_enable") == [0] * 5
    assert not rig.read("irq")


@case(cycles=20_000)
async def the_driver_loads_starts_and_waits_for_a_mesh(rig: BridgeRig) -> None:
    bench, host = Bench(rig), Host(rig, rig.config)
    driver, nodes, places = Driver(rig, host), bench.nodes, bench.mesh.nodes
    give_registers(nodes, threads=4)
    host.disturb(0.2)
    nodes.disturb(0.1)
    assert not await driver.init(offset=-OWN_BASE + PAGE_BYTES), "it took an SRAM for a bridge"
    assert await driver.init()

    for node, address, count in ((places[-1], 0x101, 14), (places[1], 0x40, 8), (HOME, 3, 2), (HOME, 8, 0)):
        bench.expected[node][address : address + count] = content = bench.random.randbytes(count)
        assert await driver.write(node, address, content)
        assert await driver.read(node, address, count) == content
    bench.check_memory()
    top = 1 << NODE_ADDRESS_BITS
    for node, address in (((bench.mesh.columns, 0), 0), ((0, bench.mesh.rows), 0), (HOME, top - 1)):
        assert not await driver.write(node, address, b"no")
        assert await driver.read(node, address, 2) is None
    assert not await driver.call("start", 0, 0) and not await driver.call("start", 0, 5)

    await driver.call("enable_irq", EXIT | FAULT)
    for entry, faulty in ((0x140, places[-2]), (0x200, None)):
        notify(nodes, places[:1], EXIT)  # Of an earlier run.
        assert await driver.call("start", entry, 3)
        for name, value in {"entry": entry, "start": 0b111, "clear": 1, "notify": EXIT | FAULT}.items():
            offset = node_registers.REGISTERS[f"control_{name}"].offset
            assert {endpoint.registers[offset] for endpoint in nodes.endpoints.values()} == {value}, name
        last = faulty or places[0]
        notify(nodes, (node for node in places if node != last), EXIT)
        await bench.settle()
        assert await driver.poll() == (Outcome.RUNNING, None) and not rig.read("irq")

        notify(nodes, [last], FAULT if faulty else EXIT)
        await rig.until(lambda: rig.read("irq"))
        assert await driver.call("acknowledge") == (FAULT if faulty else EXIT) and not rig.read("irq")
        assert await driver.poll() == (Outcome.FAULTED if faulty else Outcome.EXITED, faulty)
    await bench.settle()
