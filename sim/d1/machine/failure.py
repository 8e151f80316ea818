"""Turns the outcome of a launch that failed into the error that a device raises."""

from ....hw.d1.scalar.ports import Cause, State
from ...runtime.errors import Deadlock, Fault
from ...tools.errors import CycleLimitError
from ..diagnosis.permissions import Permissions
from .outcome import Outcome

_ERRORS = {State.RUNNING: CycleLimitError, State.SLEEPING: Deadlock}


def raise_if_failed(outcome: Outcome, permissions: Permissions | None) -> None:
    """The error's notes have the run's warnings and output, as there is no `Run` to hold them."""
    if not (outcome.failed or any(thread.value for thread in outcome.threads)):
        return
    error_type = _ERRORS.get(outcome.failed or State.EXITED, Fault)
    error = error_type(outcome.explain("max_cycles=", "stack="))
    if isinstance(error, Fault):
        error.status = outcome.exit_status
    out_of_range = (thread.value for thread in outcome.threads if thread.cause == Cause.ACCESS_OUT_OF_RANGE)
    if permissions and (address := next(filter(permissions.is_just_beyond, out_of_range), None)):
        error.add_note(f"Address {address:#x} is {permissions.describe(address)}")
    for warning in outcome.warnings:
        error.add_note(f"Warning: {warning}")
    if outcome.output:
        error.add_note(f"The kernel printed:\n{outcome.output.decode(errors='replace').rstrip()}")
    raise error
