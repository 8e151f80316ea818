"""One client unit's decoding, against the model's, at any place of tori up to the largest."""

from dataclasses import asdict, replace
from random import Random
from typing import Any

from .....hw.config import TensixNocConfig
from .....hw.tensix.faults import CLIENT_BITS, Cause
from .....hw.tensix.noc_ports import (
    ATOMICS,
    CHUNK_BYTES,
    COMMAND,
    NOC_ADDRESS,
    PLACE_BITS,
    SEMAPHORE_BYTES,
    Op,
    noc_address,
)
from .....hw.tensix.torus.packet import L1_ADDRESS_BITS, REMOTE_ADDRESS_BITS, Kind
from .....sim.golden.noc.mesh import Node
from .....sim.golden.tensix.noc import COPIES, Command, NocModel
from ....kit import Rig, case
from ....kit.pins import Pins, sparse_or_dense
from ..driver import lag
from .top import Units

LARGEST_SIDE = 1 << PLACE_BITS


def draw(random: Random, model: NocModel, here: Node, l1_size: int) -> Command:
    """A sound transfer, or one with a bit flipped, which may or may not be a mistake."""
    op = random.choice((Op.READ, Op.WRITE, Op.WRITE, *ATOMICS))
    multicast = op != Op.READ and random.random() < 0.7
    start, end = (
        (
            random.choice((here[0], random.randrange(model.columns), random.randrange(model.columns))),
            random.choice((here[1], random.randrange(model.rows), random.randrange(model.rows))),
        )
        for _ in range(2)
    )
    local = random.randrange(l1_size) & -SEMAPHORE_BYTES
    address = sparse_or_dense(random, REMOTE_ADDRESS_BITS) & -CHUNK_BYTES | local % CHUNK_BYTES
    command = Command(
        op,
        noc=random.getrandbits(1),
        local=local,
        remote=noc_address(*end, address, start=start if multicast else (0, 0)),
        length=random.choice((l1_size - local, random.randint(0, l1_size - local))),
        value=random.getrandbits(32),
        compare=random.getrandbits(32),
        fetch=op in COPIES and random.random() < 0.5,  # A copy ignores it. waits.py has atomics that fetch.
        multicast=multicast,
        loopback=random.random() < 0.5,
        num_dests=sparse_or_dense(random, 16),
        linked=random.random() < 0.5,
    )
    if random.random() < 0.5:
        return command
    field = random.choice(("local", "remote", "remote", "length"))
    return replace(command, **{field: getattr(command, field) ^ 1 << random.randrange(COMMAND[field].width)})


def transfer_of(command: Command, model: NocModel, here: Node) -> dict[str, Any]:
    """What a sound command asks of a NoC interface."""
    covered = model.places(here, replace(command, loopback=True))
    return {
        "kind": Kind[Op(command.op).name],
        **{f"remote_{name}": command.field(name) for name in NOC_ADDRESS.members},
        "local": command.local % (1 << L1_ADDRESS_BITS),
        "length": command.length if command.op in COPIES else SEMAPHORE_BYTES,
        "operands_value": command.value,
        "operands_compare": command.compare,
        "fetch": 0,
        "multicast": command.multicast,
        "skip_source": command.multicast and not command.loopback and here in covered,
        "width": len({x for x, _ in covered}),
        "height": len({y for _, y in covered}),
        "num_dests": command.num_dests,
        "linked": command.linked,
    }


@case(cycles=lambda config: 20_000 + 2500 * lag(config), top=Units, when=lambda config: config.faults)
async def a_client_decodes_transfers_on_tori_of_every_size(rig: Rig[TensixNocConfig]) -> None:
    random, pins = rig.new_random(), Pins(rig, "client_")
    commands = rig.source("client_port_command")
    boards = {name: rig.scoreboard(f"client_{name}") for name in ("issue", "report", "port_response")}
    rig.sink("client_issue")
    rig.sink("client_port_response")
    for _ in range(100):
        columns, rows = (min(LARGEST_SIDE, random.randint(1, LARGEST_SIDE + 10)) for _ in range(2))
        here, number = (random.randrange(columns), random.randrange(rows)), random.getrandbits(CLIENT_BITS)
        pins.write(x=here[0], y=here[1], columns=columns, rows=rows, number=number, has_tag=0b11)
        model = NocModel(rig.config, columns=columns, rows=rows, nodes=[])
        for _ in range(25):
            command = draw(random, model, here, rig.config.l1_size)
            commands.send(asdict(command))
            fault = model.check(here, command)
            boards["port_response"].expect(
                {"cause": fault.cause if fault else Cause.NONE, "value": 0}, command
            )
            if fault:
                boards["report"].expect({**fault._asdict(), "client": number, "buffer": 0}, command)
            elif (command.length or command.op in ATOMICS) and model.places(here, command):
                boards["issue"].expect(transfer_of(command, model, here) | {"client": number}, command)
        await rig.drain()
