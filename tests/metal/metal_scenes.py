"""Small programs for tests. Those of one folder share three kernels, which compile once."""

import warnings
from pathlib import Path

import numpy as np

from dojix.sim import metal

FOLDER = Path(__file__).parents[1] / "fixtures/metal/scenes"
GRID, TILES = (2, 2), 8
VALUES = np.random.default_rng(1).integers(-9, 9, (32 * TILES, 32)).astype(np.float32)
KERNELS = {"read.cpp": "reader", "compute.cpp": "compute", "write.cpp": "writer"}


def lines(path, text):
    return [number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line]


class Scenes:
    """`scene.h` has the kernels' side."""

    def __init__(self, device, folder):
        self.device, self.folder = device, FOLDER / folder
        self.source, self.out = device.tensor(VALUES, "bfloat16"), device.empty(VALUES.shape)
        self.shard = device.empty((128, 32), sharding=metal.Sharding("height", (0, 0)))

    def program(self, name, cores=(0, 0), *, number=0, **compute):
        """It has the kernels that have a part in the scene. They get `number` as an argument."""
        self.out.clear()
        self.shard.write(VALUES[:128])
        program, everywhere = metal.Program(), self.device.cores
        for index, pages in ((0, 4), (1, 3)):
            program.circular_buffer(everywhere, index, pages, "bfloat16")
        program.circular_buffer(everywhere, 2, 1, "int32")
        program.circular_buffer(everywhere, 3, 2, "bfloat16", page_size=2064)
        program.circular_buffer(everywhere, 5, 1500, "int32", page_size=16)
        program.circular_buffer((0, 0), 4, tensor=self.shard)
        program.circular_buffer(everywhere, 24, share=program.circular_buffer(everywhere, 16, 2, "bfloat16"))
        program.semaphore(everywhere)
        program.semaphore(everywhere)
        arguments = [number, self.source.address, self.out.address, *self.device.noc_coordinates((0, 0))]
        for file, role in KERNELS.items():
            path = self.folder / file
            for line in lines(path, f"SCENE({name})") if path.exists() else ():
                options = compute if role == "compute" else {"compile_args": self.source.accessor_args}
                getattr(program, role)(
                    path, cores, includes=FOLDER, runtime_args=[line, *arguments], **options
                )
        return program

    def run(self, name, cores=(0, 0), *, number=0, **options):
        """The tests find the warnings in the run."""
        with warnings.catch_warnings(action="ignore", category=metal.DeviceWarning):
            return self.device.run(self.program(name, cores, number=number), **options)

    def where(self, mark):
        """The line that ends in `// @mark`, as `read.cpp:14`."""
        files = self.folder.iterdir()
        (found,) = (f"{path.name}:{line}" for path in files for line in marked(path, mark))
        return found

    def check_named_once(self, scene, run, rule, remedy):
        """The run's one warning has the scene's line, its `_other` line if any, the rule and the remedy."""
        (warning,) = run.warnings
        assert warning.startswith(f"{self.where(scene)} on (") and warning.endswith(f"[{rule}]"), warning
        assert remedy in warning and "n a card" in warning, warning
        if any(marked(path, f"{scene}_other") for path in self.folder.iterdir()):
            assert f" {self.where(f'{scene}_other')}" in warning, warning


def marked(path, mark):
    return [n for n, line in enumerate(path.read_text().splitlines(), 1) if f"@{mark}" in line.split()]
