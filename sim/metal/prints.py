"""Turns a processor's NOTE calls into the lines that its DPRINTs wrote."""

from enum import IntEnum, auto
from typing import Protocol


class Note(IntEnum):
    """The low byte of a NOTE's `a`."""

    TEXT = auto()


class Literals(Protocol):
    def string(self, address: int) -> str: ...


class Printer:
    def __init__(self, binary: Literals, read_l1: object = None) -> None:
        self.lines: list[str] = []

    def note(self, a: int, b: int) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        pass
