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
from ..build.plan import ComputeOptions, KernelPlan, Names
from ..cores import CoreCoord, CoreRangeSet
from .arguments import Argument, RuntimeArguments, as_arguments, as_change, as_named_arguments, has_names
from .bindings import (
    Tensors,
    as_buffer_indices,
    as_semaphore_ids,
    as_tensors,
    members,
    place_scratchpads,
    tensor_binding,
)
from .circular_buffer import CircularBuffer

Values = Iterable[Any] | Mapping[str, Any]
"""A list of arguments, or a dict of them by name, in which `"varargs"` may give a list as well."""
RuntimeArgs = Values | Mapping[Any, Values] | Callable[[CoreCoord], Values]
"""The same values for all cores, values for each core or range in a mapping, or a function of the core."""


class KernelOptions(TypedDict, total=False):
    """The keywords that `Program.reader`, `writer` and `compute` all take."""

    compile_args: Iterable[Any]
    named_args: Mapping[str, Any]
    defines: Mapping[str, object]
    includes: File | Sequence[File]
    runtime_args: RuntimeArgs
    common_runtime_args: Values
    buffers: Mapping[str, CircularBuffer | int]
    tensors: Tensors
    semaphores: Mapping[str, int]
    scratchpads: Mapping[str, int]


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
        free_address: int,
    ) -> None:
        """Its scratchpads go in L1 from `free_address` up."""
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
        self.buffers = as_buffer_indices(f"{self}'s buffers", options.get("buffers"))
        self.semaphores = as_semaphore_ids(f"{self}'s semaphores", options.get("semaphores"))
        self.scratchpads = place_scratchpads(
            f"{self}'s scratchpads", options.get("scratchpads"), cores, free_address
        )
        self._tensors = as_tensors(f"{self}'s tensors", options.get("tensors"))
        self._runtime_args: dict[CoreCoord, RuntimeArguments] = {}
        self._runtime_names: tuple[str, ...] = ()
        self._common_args = RuntimeArguments()
        self.set_runtime_args(options.get("runtime_args", ()))
        self.set_common_runtime_args(options.get("common_runtime_args", ()))

    def __str__(self) -> str:
        return self.source.name

    def set_runtime_args(self, args: RuntimeArgs) -> None:
        """Replaces run-time arguments. The cores and names that a mapping leaves out keep their values."""
        what = f"{self}'s runtime_args"
        if callable(args):
            args = {core: args(core) for core in self.cores}
        if isinstance(args, Mapping) and not has_names(args):
            by_cores: Mapping[Any, Any] = args
            changes = [(f"{what}[{key}]", CoreRangeSet(key), values) for key, values in by_cores.items()]
        else:
            changes = [(what, self.cores, args)]
        updated = dict(self._runtime_args)
        for label, cores, values in changes:
            if outside := cores - self.cores:
                raise DeviceError(f"{self} has run-time arguments for {min(outside)}, where it does not run")
            change = as_change(label, values)
            updated |= {core: updated.get(core, RuntimeArguments()).updated(change) for core in cores}
        self._runtime_names = self._shared_names(updated)
        self._runtime_args = updated

    def set_common_runtime_args(self, args: Values) -> None:
        updated = self._common_args.updated(as_change(f"{self}'s common_runtime_args", args))
        self._check_distinct(self._runtime_names, updated.named)
        self._common_args = updated

    def set_tensors(self, tensors: Tensors) -> None:
        """Binds other tensors to some of its names. One that is laid out as before compiles nothing."""
        changes = as_tensors(f"{self}'s tensors", tensors)
        if unknown := [name for name in changes if name not in self._tensors]:
            raise DeviceError(f"{self} binds no tensor called {unknown[0]!r}")
        self._tensors |= changes

    def _shared_names(self, arguments: Mapping[CoreCoord, RuntimeArguments]) -> tuple[str, ...]:
        """One binary serves all cores, so each that has any run-time argument needs every name."""
        given = (name for own in arguments.values() for name in own.named)
        names = tuple(dict.fromkeys((*self._runtime_names, *given)))
        for core, own in arguments.items():
            if (own.named or own.varargs) and (missing := [name for name in names if name not in own.named]):
                raise DeviceError(f"{self} has the run-time argument {missing[0]!r}, but not on {core}")
        self._check_distinct(names, self._common_args.named)
        return names

    def _check_distinct(self, runtime: Iterable[str], common: Iterable[str]) -> None:
        kinds = {"named_args": self._named_args, "runtime_args": runtime, "common_runtime_args": common}
        first: dict[str, str] = {}
        for kind, names in kinds.items():
            for name in names:
                if first.setdefault(name, kind) != kind:
                    raise DeviceError(f"{self} has {name!r} in both {first[name]} and {kind}")

    def check_files(self) -> None:
        _check_exists("kernel file", self.source, Path.is_file)
        for folder in self._folders:
            _check_exists("include folder", folder, Path.is_dir)

    def plan(self, core: CoreCoord, names: Names, word: Callable[[Argument], int]) -> KernelPlan:
        """The kernel as it runs on one core. `word` turns a buffer into its address."""
        given = self._runtime_args.get(core, RuntimeArguments())
        own = [*(given.named[name] for name in self._runtime_names if given.named), *given.varargs]
        common = [
            *self._common_args.named.values(),
            *(tensor for bound in self._tensors.values() for tensor in members(bound)),
            *(scratchpad.address for scratchpad in self.scratchpads.values()),
            *self._common_args.varargs,
        ]
        if (count := len(own) + len(common)) > MAX_RUNTIME_ARGS:
            raise DeviceError(
                f"{self} has {count:,} run-time arguments on {core}, and the limit is {MAX_RUNTIME_ARGS:,}"
            )
        return replace(
            self._plan,
            names=names,
            compile_args=tuple(map(word, self._compile_args)),
            named_args=tuple((name, word(value)) for name, value in self._named_args.items()),
            runtime_args=tuple(map(word, own)),
            common_runtime_args=tuple(map(word, common)),
        )

    def names(self) -> Names:
        """What it knows by name, which is the same on every core."""
        return Names(
            runtime=self._runtime_names,
            common=tuple(self._common_args.named),
            buffers=tuple(self.buffers.items()),
            tensors=tuple(tensor_binding(name, bound) for name, bound in self._tensors.items()),
            semaphores=tuple(self.semaphores.items()),
            scratchpads=tuple((name, scratchpad.size) for name, scratchpad in self.scratchpads.items()),
        )


def _check_exists(kind: str, path: Path, exists: Callable[[Path], bool]) -> None:
    try:
        found = exists(path)
    except OSError as error:
        raise DeviceError(f"{path}: {error.strerror}") from None
    if not found:
        raise DeviceError(f"there is no {kind} {path}")
