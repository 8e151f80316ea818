"""The NoC's faults, in words."""

from collections.abc import Callable
from typing import Any

from ....hw.config import LINE_BYTES
from ....hw.tensix.faults import Cause
from ....hw.tensix.grid.floorplan import Floorplan, Place
from ....hw.tensix.isa import RAM_BASE
from ....hw.tensix.noc_ports import ATOMICS, CHUNK_BYTES, NOC_ADDRESS, SEMAPHORE_BYTES
from ...runtime.words import count
from ..machine.calls import TRANSFERS, NocOp
from .incidents import Incident
from .multicasts import reach
from .tensor_faults import past_end
from .words import name_cores


def _remote(incident: Incident) -> Any:
    return NOC_ADDRESS.from_bits(incident.address)


def _name_place(plan: Floorplan, place: Place) -> str:
    if place in plan.banks:
        return f"DRAM bank {plan.banks.index(place)}"
    cores = (f"core {name_cores(core)}" for core, its in plan.cores.items() if its == place)
    return next(cores, f"NoC place {name_cores(place)}")


def _action(incident: Incident) -> str:
    """As `reads 64 bytes from 0x1000 of DRAM bank 0`."""
    call = incident.call
    remote = _remote(incident)
    if call.op not in TRANSFERS:
        return f"uses the semaphore at {incident.address:#x}"
    place = (remote.x, remote.y)
    size = count(call.b, "byte")
    if call.has("multicast"):
        what = "an atomic" if call.op in ATOMICS else size
        corners = f"{name_cores((remote.start_x, remote.start_y))} to {name_cores(place)}"
        return f"multicasts {what} on NoC {call.noc} to {remote.address:#x} of NoC places {corners}"
    verbs = {NocOp.READ: f"reads {size} from", NocOp.WRITE: f"writes {size} to"}
    verb = verbs.get(call.op, "sends an atomic to")  # pyright: ignore
    return f"{verb} {remote.address:#x} of {_name_place(incident.history.machine.floorplan, place)}"


def _incongruent(incident: Incident) -> str:
    call = incident.call
    if call.op not in (NocOp.READ, NocOp.WRITE):
        return f"{_action(incident)}, which is not a multiple of {SEMAPHORE_BYTES}"
    remote = _remote(incident)
    from_dram = call.op is NocOp.READ and (remote.x, remote.y) in incident.history.machine.floorplan.banks
    modulus = LINE_BYTES if from_dram else CHUNK_BYTES
    return (
        f"{_action(incident)} {'to' if call.op is NocOp.READ else 'from'} {call.a:#x} in L1: the two must be "
        f"congruent modulo {modulus}, but leave {remote.address % modulus} and {call.a % modulus}"
    )


def _top_tensor(incident: Incident, address: int) -> str:
    """For a transfer that leaves L1 by running past the end of a tensor."""
    for extent in incident.history.binaries[incident.processor].kernel.extents:
        if not extent.is_dram and extent.start <= address < extent.stop:
            return f": it runs {past_end(extent, incident.history, incident.processor)}"
    return ""


def _no_such_address(incident: Incident) -> str:
    call = incident.call
    machine = incident.history.machine
    remote = _remote(incident)
    l1_end = machine.config.l1_size
    if call.op not in TRANSFERS:
        return f"{_action(incident)}, but L1 ends at {l1_end:#x}"
    if call.op not in ATOMICS and call.a + call.b > l1_end:
        verb = "reads {} to" if call.op is NocOp.READ else "writes {} from"
        action = f"{verb.format(count(call.b, 'byte'))} {call.a:#x}"
        if call.a >= RAM_BASE:
            return f"{action}, but the NoC cannot reach a kernel's variables: use a scratchpad"
        return f"{action}, but its own L1 ends at {l1_end:#x}{_top_tensor(incident, call.a)}"
    if call.has("multicast") or (remote.x, remote.y) not in machine.floorplan.banks:
        return f"{_action(incident)}, but L1 ends at {l1_end:#x}{_top_tensor(incident, remote.address)}"
    if call.op in ATOMICS:
        return f"{_action(incident)}, but atomics act only on L1"
    return f"{_action(incident)}, but a bank ends at {1 << machine.config.dram.address_bits:#x}"


def _no_such_node(incident: Incident) -> str:
    plan = incident.history.machine.floorplan
    remote = _remote(incident)
    if remote.reserved or (not incident.call.has("multicast") and (remote.start_x or remote.start_y)):
        return f"uses the NoC address {incident.address:#x}, whose top bits do not suit this call"
    if incident.late:
        return (
            f"{_action(incident)}, which has no core or bank: device.noc_coordinates() gives a core's place"
        )
    return f"{_action(incident)}, outside the torus of {plan.columns}×{plan.rows}"


def _multicast_count(incident: Incident) -> str:
    claimed, cores, leaves_sender_out, wraps = reach(incident.history, incident.processor, incident.call)
    claim = "a wrong num_dests" if claimed is None else f"num_dests = {claimed:,}"
    text = f"{_action(incident)} with {claim}, but it reaches {count(cores, 'core')}"
    if wraps:
        return f"{text}: the rectangle wraps round the torus, as NoC 1 takes the corners swapped"
    return f"{text}, as the sender is left out" if leaves_sender_out else text


MESSAGES: dict[Cause, Callable[[Incident], str]] = {
    Cause.INCONGRUENT: _incongruent,
    Cause.NO_SUCH_ADDRESS: _no_such_address,
    Cause.NO_SUCH_NODE: _no_such_node,
    Cause.MULTICAST_COUNT: _multicast_count,
    Cause.BUS_ERROR: lambda each: f"{_action(each)}, and the memory answers with an error",
}
