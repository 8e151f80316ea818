"""Gives each value that outlasts a partition its place in one copy's state, which is an array of bytes."""

from .bits import WORD, Node, element_bits

LINE_BYTES = 64
WORD_BYTES = WORD // 8


def value_bytes(width: int) -> int:
    """The smallest C integer that holds a value, or else whole words."""
    return element_bits(width) // 8 if width <= WORD else -(-width // WORD) * WORD_BYTES


def lane_bytes(width: int) -> int:
    """The size of the C type in which a narrow value is computed, and of a vector's elements."""
    return WORD_BYTES if width > WORD // 2 else WORD_BYTES // 2


def node_bytes(node: Node) -> int:
    return node.lanes * lane_bytes(node.width) if node.lanes else value_bytes(node.width)


class Layout:
    """A bump allocator. Values are placed as the program first names them, so a partition's are together."""

    def __init__(self) -> None:
        self.size = 0
        self._offsets: dict[Node, int] = {}
        self._cursors: dict[int, int] = {}
        """For each size below a word, where the next value of that size goes."""
        self._constants: dict[tuple[int, int], int] = {}
        self._contents: list[tuple[int, bytes]] = []

    def take(self, size: int) -> int:
        if size < WORD_BYTES:
            offset = self._cursors.get(size, 0)
            if offset % WORD_BYTES == 0:
                offset = self.take(WORD_BYTES)
            self._cursors[size] = offset + size
            return offset
        alignment = LINE_BYTES if size >= LINE_BYTES else WORD_BYTES
        offset = -(-self.size // alignment) * alignment
        self.size = offset + -(-size // WORD_BYTES) * WORD_BYTES
        return offset

    def start_region(self) -> int:
        """What is placed from now on shares no cache line with what came before. Returns where it starts."""
        self._cursors.clear()
        self.size = -(-self.size // LINE_BYTES) * LINE_BYTES
        return self.size

    def offset(self, node: Node) -> int:
        if node not in self._offsets:
            self._offsets[node] = self.take(node_bytes(node))
        return self._offsets[node]

    def place(self, node: Node, offset: int) -> None:
        self._offsets[node] = offset

    def constant(self, value: int, size: int) -> int:
        """The place of a constant of `size` bytes."""
        if (value, size) not in self._constants:
            self._constants[value, size] = self.take(size)
            self.fill(self._constants[value, size], value, size)
        return self._constants[value, size]

    def fill(self, offset: int, value: int, size: int) -> None:
        """Gives some bytes their value at power-up. The others are 0."""
        if value:
            self._contents.append((offset, value.to_bytes(size, "little")))

    def image(self) -> bytes:
        """The state at power-up, without the zeros at its end."""
        image = bytearray(max((offset + len(content) for offset, content in self._contents), default=0))
        for offset, content in self._contents:
            image[offset : offset + len(content)] = content
        return bytes(image)
