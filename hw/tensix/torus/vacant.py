"""A place of the tori that has only its routers."""

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import Out

from ...config import RingConfig
from .packet import HEADER, REQUEST, RESPONSE, Status
from .replies import drive_reply_header, drive_unicast_dest, needs_reply, status_without_l1
from .router import TorusNode


class VacantNode(TorusNode):
    """Passes traffic on, and answers its own requests with NO_NODE, or a multicast with PASSED_OVER.

    It has no buffer: a request that needs a reply waits in the router until the reply can be sent.
    """

    idle: Signal
    """Both routers are idle."""

    def __init__(self, *, ring: RingConfig) -> None:
        super().__init__({"idle": Out(1)}, ring=ring)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        routers = self.add_routers(m)
        for noc, router in enumerate(routers):
            request = router.receive[REQUEST]
            response = router.send[RESPONSE]
            refused = Signal(HEADER, name=f"refused_{noc}")
            m.d.comb += [
                refused.eq(request.payload.header),
                refused.status.eq(status_without_l1(request.payload.header, Status.NO_NODE)),
                response.valid.eq(request.valid & needs_reply(refused)),
                request.ready.eq(response.ready | ~needs_reply(refused)),
                # This node makes no requests, so a response is a stray. Dropping it keeps its channel moving.
                router.receive[RESPONSE].ready.eq(1),
            ]
            drive_reply_header(m, response.payload.header, refused)
            drive_unicast_dest(m, response.payload, request.payload.source)
        m.d.comb += self.idle.eq(Cat(router.idle for router in routers).all())
        return m
