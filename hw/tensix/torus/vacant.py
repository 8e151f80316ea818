"""A place of the tori that has only its routers."""

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import Out

from .packet import HEADER, REQUEST, RESPONSE, Status
from .replies import address_to, is_answered, refusal, reply
from .router import TorusNode


class VacantNode(TorusNode):
    """Passes traffic on, and answers its own requests with NO_NODE, or a multicast with PASSED_OVER."""

    idle: Signal

    def __init__(self, *, hop_cycles: int) -> None:
        super().__init__({"idle": Out(1)}, hop_cycles=hop_cycles)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        routers = self.add_routers(m)
        for noc, router in enumerate(routers):
            request, response = router.receive[REQUEST], router.send[RESPONSE]
            refused = Signal(HEADER, name=f"refused_{noc}")
            m.d.comb += [
                refused.eq(request.payload.header),
                refused.status.eq(refusal(request.payload.header, Status.NO_NODE)),
                response.valid.eq(request.valid & is_answered(refused)),
                request.ready.eq(response.ready | ~is_answered(refused)),
                router.receive[RESPONSE].ready.eq(1),
            ]
            reply(m, response.payload.header, refused)
            address_to(m, response.payload, request.payload.source)
        m.d.comb += self.idle.eq(Cat(router.idle for router in routers).all())
        return m
