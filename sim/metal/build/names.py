"""Writes the names that Metalium's host generates: `args::`, `dfb::`, `tensor::`, `sem::`, `scratch::`."""

import re
from collections.abc import Iterator, Mapping

from .plan import KernelPlan

_IDENTIFIER = re.compile(r"(?!_[_A-Z])[A-Za-z_]\w*", re.ASCII)
_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit
continue decltype default defined delete do double dynamic_cast else enum explicit export extern false float
for friend get_token_if_present goto if inline int long mutable namespace new noexcept not not_eq nullptr
operator or or_eq private protected public register reinterpret_cast requires return short signed sizeof
static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq"""
_RESERVED = frozenset(_KEYWORDS.split())
_WORD_BYTES = 4


def is_identifier(name: str) -> bool:
    """Whether C++ lets a kernel call something that."""
    return bool(_IDENTIFIER.fullmatch(name)) and name not in _RESERVED


def _arguments(kernel: KernelPlan) -> Iterator[str]:
    # `get_named_compile_time_arg_val` takes any text as a name, even a macro or no identifier.
    values = [("CtaVal", name, word % (1 << 32)) for name, word in kernel.named_args if is_identifier(name)]
    for kind, names in (("RtaArg", kernel.names.runtime), ("CrtaArg", kernel.names.common)):
        values += [(kind, name, _WORD_BYTES * index) for index, name in enumerate(names)]
    for kind, name, value in values:
        if kernel.names or name != "args":
            yield f"#ifndef {name}\nstatic constexpr ::dojix::{kind}<::uint32_t> {name}{{{value}u}};\n#endif"


def _namespace(space: str, tokens: Mapping[str, str], absent: str) -> Iterator[str]:
    """`absent` is the type to which `get_token_if_present` gives a null pointer, for any other name."""
    yield f"namespace {space} {{"
    yield from (f"constexpr auto {name} = {token};" for name, token in tokens.items())
    yield "template <::dojix::Name NAME> constexpr auto get_token_if_present() {"
    yield from (f'  if constexpr (NAME.is("{name}")) return &::{space}::{name}; else' for name in tokens)
    yield f"  return static_cast<const {absent}*>(nullptr);\n}}\n}}"


def _bindings(kernel: KernelPlan) -> Iterator[str]:
    """The words of the tensors follow the kernel's `compile_args`."""
    names = kernel.names
    word = len(kernel.compile_args)
    common = len(names.common)
    tensors = {}
    for binding in names.tensors:
        tokens = []
        for words in binding.accessor_args:
            tokens.append(f"::tensor_accessor::TensorBindingToken<{word}, {_WORD_BYTES * common}>{{}}")
            word += len(words)
            common += 1
        tensors[binding.name] = f"::std::make_tuple({', '.join(tokens)})" if binding.is_list else tokens[0]
    buffers = {name: f"::DFBBindingToken<>{{{index}}}" for name, index in names.buffers}
    semaphores = {
        name: f"::SemaphoreBindingToken{{{id}, ::SemScope::LOCAL_NONATOMIC}}" for name, id in names.semaphores
    }
    scratchpads = {
        name: f"::ScratchpadBindingToken{{{index}, {size}}}"
        for index, (name, size) in enumerate(names.scratchpads, common)
    }
    yield from _namespace("dfb", buffers, "::DFBBindingToken<>")
    yield from _namespace("tensor", tensors, "::tensor_accessor::NullTensorBindingToken")
    yield from _namespace("sem", semaphores, "::SemaphoreBindingToken")
    yield from _namespace("scratch", scratchpads, "::ScratchpadBindingToken")


def names_header(kernel: KernelPlan) -> str:
    """<dojix/kernel_names.h>. It depends on no run-time value, and is the same for each processor."""
    if kernel.names:
        lines = ["namespace args {", *_arguments(kernel), "}", *_bindings(kernel)]
    elif kernel.named_args:
        # An older kernel may have a variable called `args`, which can stand beside a struct but no namespace.
        lines = ["struct args {", *_arguments(kernel), "};"]
    else:
        lines = []
    return "".join(f"{line}\n" for line in lines)
