"""A kernel file on some cores, with its arguments."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from ....hw.tensix.isa import Processor
from ...programs.compiler import Options
from ...runtime.arguments import File, as_definitions, as_paths
from ...runtime.errors import DeviceError, as_device_errors
from ..build.memory_map import MAX_RUNTIME_ARGS
from ..build.plan import ComputeOptions, KernelPlan
from ..cores import CoreCoord, CoreRangeSet
from .arguments import Argument, as_arguments, as_named_arguments

RuntimeArgs = Iterable[Any] | Mapping[Any, Iterable[Any]] | Callable[[CoreCoord], Iterable[Any]]
"""One list for all cores, a list for each core or range in a mapping, or a function of the core."""


class KernelOptions(TypedDict, total=False):
    """The keywords that `Program.reader`, `writer` and `compute` all take."""

    compile_args: Iterable[Any]
    named_args: Mapping[str, Any]
    defines: Mapping[str, object]
    includes: File | Sequence[File]
    runtime_args: RuntimeArgs
    common_runtime_args: Iterable[Any]


def _defines(defines: Mapping[str, object] | None) -> tuple[tuple[str, str], ...]:
    with as_device_errors():
        texts = Options(defines=as_definitions(defines)).defines
    if broken := [text for text in texts if set(text) & set("\n\r\0")]:
        raise DeviceError(f"a definition must be one line, not {broken[0]!r}")
    parts = (text.partition("=") for text in texts)
    return tuple((name, value if equals else "1") for name, equals, value in parts)


class Kernel:
    """A kernel of a `Program`.

    Its run-time arguments may change between runs, and nothing is compiled again.
    """

    def __init__(
        self,
        source: File,
        cores: CoreRangeSet,
        processors: tuple[Processor, ...],
        noc: int,
        compute: ComputeOptions | None,
        options: KernelOptions,
    ) -> None:
        if wrong := [name for name in options if name not in KernelOptions.__annotations__]:
            raise DeviceError(
                f"unknown option {wrong[0]!r}; a kernel takes {', '.join(KernelOptions.__annotations__)}"
            )
        self.source = as_paths([source])[0].absolute()
        self.cores = cores
        self.processors = processors
        self._folders = tuple(folder.absolute() for folder in as_paths(options.get("includes", ())))
        self.check_files()
        self._plan = KernelPlan(
            source=self.source,
            processors=processors,
            noc=noc,
            compute=compute,
            defines=_defines(options.get("defines")),
            include_dirs=self._folders,
        )
        self._compile_args = as_arguments(f"{self}'s compile_args", options.get("compile_args", ()))
        self._named_args = as_named_arguments(options.get("named_args"))
        self._runtime_args: dict[CoreCoord, tuple[Argument, ...]] = {}
        self.set_runtime_args(options.get("runtime_args", ()))
        self.set_common_runtime_args(options.get("common_runtime_args", ()))

    def __str__(self) -> str:
        return self.source.name

    def set_runtime_args(self, args: RuntimeArgs) -> None:
        """Replaces the run-time arguments. The cores that a mapping leaves out keep those that they have."""
        name = f"{self}'s runtime_args"
        if callable(args):
            args = {core: args(core) for core in self.cores}
        if not isinstance(args, Mapping):
            self._runtime_args = dict.fromkeys(self.cores, as_arguments(name, args))
            return
        changes = {}
        for cores, values in args.items():
            if outside := CoreRangeSet(cores) - self.cores:
                raise DeviceError(f"{self} has run-time arguments for {min(outside)}, where it does not run")
            changes |= dict.fromkeys(CoreRangeSet(cores), as_arguments(f"{name}[{cores}]", values))
        self._runtime_args |= changes

    def set_common_runtime_args(self, args: Iterable[Any]) -> None:
        self._common_args = as_arguments(f"{self}'s common_runtime_args", args)

    def check_files(self) -> None:
        _check_exists("kernel file", self.source, Path.is_file)
        for folder in self._folders:
            _check_exists("include folder", folder, Path.is_dir)

    def plan(self, core: CoreCoord, word: Callable[[Argument], int]) -> KernelPlan:
        """The kernel as it runs on one core. `word` turns a buffer into its address."""
        own = self._runtime_args.get(core, ())
        if (count := len(own) + len(self._common_args)) > MAX_RUNTIME_ARGS:
            raise DeviceError(
                f"{self} has {count:,} run-time arguments on {core}, and the limit is {MAX_RUNTIME_ARGS:,}"
            )
        return replace(
            self._plan,
            compile_args=tuple(map(word, self._compile_args)),
            named_args=tuple((name, word(value)) for name, value in self._named_args.items()),
            runtime_args=tuple(map(word, own)),
            common_runtime_args=tuple(map(word, self._common_args)),
        )


def _check_exists(kind: str, path: Path, exists: Callable[[Path], bool]) -> None:
    try:
        found = exists(path)
    except OSError as error:
        raise DeviceError(f"{path}: {error.strerror}") from None
    if not found:
        raise DeviceError(f"there is no {kind} {path}")
