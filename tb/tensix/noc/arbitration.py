"""Cycle-exact rules for `glue.py`: who wins a NoC, a bank of L1, and the semaphores' port."""

from functools import partial

from ....hw.config import TensixNocConfig
from ....hw.tensix.noc.top import SEMAPHORE_PORT
from ....hw.tensix.noc_ports import NOCS, l1_config
from ....hw.tensix.torus.packet import Kind
from ...kit.connectivity import Connectivity, Values
from ...kit.turns import Turns


def _clock(arbiter: Turns, values: Values, winner: int | None, *, hold: bool) -> None:
    arbiter.move_on(winner, hold=hold)
    if values["rst"]:
        arbiter.reset()


def add_bank_grants(table: Connectivity, config: TensixNocConfig) -> None:
    """Each bank goes to the port that was served least recently, and stays with one that locks it."""
    ports = range(len(l1_config(config).ports))
    order = list(ports)

    def winners(values: Values) -> list[int]:
        asking = [port for port in order if values[f"l1_port_{port}__link_request"]]
        return list({values[f"l1_port_{port}__link_bank"]: port for port in reversed(asking)}.values())

    def move_on(values: Values) -> None:
        places = {port: -1 if values[f"l1_port_{port}__link_lock"] else 1 for port in winners(values)}
        order.sort(key=lambda port: port if values["rst"] else places.get(port, 0))

    table.after_each_cycle(move_on)
    for port in ports:
        table.tie(f"l1_port_{port}__paused", 0)
        table.derive(f"l1_port_{port}__link_grant", lambda values, port=port: port in winners(values))


class Issue:
    """One transfer a cycle: the NoCs take turns, and each NoC's clients take turns."""

    def __init__(self, table: Connectivity, config: TensixNocConfig) -> None:
        self._config = config
        self._among_nocs = Turns()
        self._among_clients = [Turns() for _ in range(NOCS)]
        table.after_each_cycle(self._move_on)
        for noc in range(NOCS):
            issue = f"interface_{noc}__issue"
            table.derive(f"{issue}_valid", lambda values, noc=noc: self._winner(values)[0] == noc)
            for field in set(table.fields(issue)) - {"_valid", "_ready"}:
                table.derive(issue + field, partial(self._granted, field))
        for client in range(config.clients):
            ready = f"client_unit_{client}__issue_ready"
            table.derive(ready, lambda values, client=client: self._winner(values)[1] == client)
        table.derive(
            "transfers_busy",
            lambda values: sum(values[f"interface_{n}__busy"] << n * config.transfers for n in range(NOCS)),
        )
        table.register("transfers_issued_valid", self._uses_l1)
        for field in ("tag", "client", "fills", "start", "end"):
            table.register(f"transfers_issued_{field}", partial(self._announced, field))

    def _candidates(self, values: Values) -> list[int | None]:
        """Each NoC's choice of client. A NoC with no free tag has none."""
        asking = [n for n in range(self._config.clients) if values[f"client_unit_{n}__issue_valid"]]
        return [
            arbiter.choose(n for n in asking if values[f"client_unit_{n}__noc"] == noc)
            if values[f"interface_{noc}__issue_ready"]
            else None
            for noc, arbiter in enumerate(self._among_clients)
        ]

    def _winner(self, values: Values) -> tuple[int | None, int | None]:
        """The NoC and the client."""
        candidates = self._candidates(values)
        noc = self._among_nocs.choose(noc for noc in range(NOCS) if candidates[noc] is not None)
        return noc, None if noc is None else candidates[noc]

    def _granted(self, field: str, values: Values) -> int:
        return values.get(f"client_unit_{self._winner(values)[1]}__issue{field}", 0)

    def _move_on(self, values: Values) -> None:
        winner, _ = self._winner(values)
        for noc, client in enumerate(self._candidates(values)):
            _clock(self._among_clients[noc], values, client, hold=noc != winner)
        _clock(self._among_nocs, values, winner, hold=False)

    @staticmethod
    def _uses_l1(values: Values) -> bool:
        issued = any(values[f"interface_{noc}__issue_valid"] for noc in range(NOCS))
        return issued and values["interface_0__issue_kind"] in (Kind.READ.value, Kind.WRITE.value)

    def _announced(self, field: str, values: Values) -> int:
        """It is of the cycle before, so it goes by the interfaces' pins, which other rules have checked."""
        for noc in range(NOCS):
            pins = f"interface_{noc}__"
            if values[f"{pins}issue_valid"]:
                return {
                    "tag": noc * self._config.transfers + values[f"{pins}next_tag"],
                    "client": values[f"{pins}issue_client"],
                    "fills": values[f"{pins}issue_kind"] == Kind.READ.value,
                    "start": values[f"{pins}issue_local"],
                    "end": values[f"{pins}issue_local"] + values[f"{pins}issue_length"],
                }[field]
        return values[f"transfers_issued_{field}"]


class SemaphorePort:
    """The clients take turns at one port of L1, through a queue of two. Each gets the answer to its own."""

    FIELDS = ("op", "address", "mask", "data")
    PINS = f"l1_port_{SEMAPHORE_PORT}__"

    def __init__(self, table: Connectivity, clients: range) -> None:
        self._clients = clients
        self._arbiter = Turns()
        self._queue: list[dict[str, int]] = []
        self._answered: dict[str, int] = {}
        table.after_each_cycle(self._move_on)
        table.tie(f"{self.PINS}o_ready", 1)
        table.tie(f"{self.PINS}i_atomic_size", 0)
        table.tie(f"{self.PINS}i_compare", 0)
        table.derive(f"{self.PINS}i_valid", lambda _: bool(self._queue))
        for field in self.FIELDS:
            table.derive(f"{self.PINS}i_{field}", partial(self._offered, field))
        for n in clients:
            pins = f"client_unit_{n}__l1_"
            table.derive(f"{pins}request_ready", lambda at, n=n: self._has_room and self._winner(at) == n)
            table.derive(f"{pins}done_valid", lambda _, n=n: self._answered.get("client") == n)
            table.derive(f"{pins}done_data", lambda values: values[f"{self.PINS}o_data"])
            context = f"{pins}done_context"
            table.derive(context, lambda at, context=context: self._answered.get("context", at[context]))

    @property
    def is_idle(self) -> bool:
        return not (self._queue or self._answered)

    @property
    def _has_room(self) -> bool:
        return len(self._queue) < 2

    def _winner(self, values: Values) -> int | None:
        return self._arbiter.choose(n for n in self._clients if values[f"client_unit_{n}__l1_request_valid"])

    def _offered(self, field: str, values: Values) -> int:
        """With no request, any value will do."""
        return self._queue[0][field] if self._queue else values[f"{self.PINS}i_{field}"]

    def _move_on(self, values: Values) -> None:
        client, has_room = self._winner(values), self._has_room
        _clock(self._arbiter, values, client, hold=not has_room)
        self._answered = self._queue.pop(0) if self._queue and values[f"{self.PINS}i_ready"] else {}
        if client is not None and has_room:
            request = f"client_unit_{client}__l1_request_"
            fields = {field: values[request + field] for field in (*self.FIELDS, "context")}
            self._queue.append({"client": client, **fields})
        if values["rst"]:
            self._queue, self._answered = [], {}
