"""What the waves of `router` open on."""

from ....hw.config import RouterConfig
from ...kit.view import Section
from ..view import router_sections


def view(config: RouterConfig) -> list[Section]:
    return list(router_sections(config))
