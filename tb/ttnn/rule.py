"""The one rule by which every kernel gets its arguments and defines. docs/reference/metal-ttnn.md states it.

It is a greedy local search, which Clang's errors guide. It knows nothing of any kernel or operator.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from .errors import Error, is_hosts_macro, lack
from .guess import (
    DEFAULTS,
    FORMATS,
    Argument,
    Form,
    Guess,
    arguments_in,
    is_hosts_name,
    likely_form,
    names_in,
)
from .kernels import Kernel, code
from .text import WORD, defined_macros, tested_macros

MAX_ATTEMPTS = 40
VALUES = (0, 1, 32, 4)
"""Those that a single argument is tried with."""

Compile = Callable[[Kernel, Guess], list[Error]]


@dataclass(frozen=True)
class Attempt:
    guess: Guess
    errors: list[Error]
    lacks: list[str]

    @property
    def distance(self) -> int:
        """From being accepted. A line counts once, however many templates lead to it."""
        return len({error.places[0] for error in self.errors})


def _supplied(kernel: Kernel, guess: Guess, errors: Sequence[Error]) -> Guess:
    """With whatever else the errors ask for that only a host provides."""
    for error in errors:
        if error.missing_name and is_hosts_name(error.missing_name, kernel):
            guess = guess.with_names([error.missing_name])
        elif lack(error, kernel):
            continue
        elif error.missing_file and (folder := kernel.nearest_folder_with(error.missing_file)):
            guess = replace(guess, folders=tuple(dict.fromkeys((*guess.folders, folder))))
        elif error.missing_name:
            scope, macro = error.missing_name
            may_be_macro = not scope or scope.endswith("DataFormat")
            if may_be_macro and macro not in guess.macros and is_hosts_macro(macro, kernel):
                guess = guess.with_macro(macro, likely_form(macro, kernel.text))
    return guess


def _statements(kernel: Kernel, error: Error) -> Iterator[str]:
    """Those that an error points to, and then the definitions that they depend on: a backward slice."""
    statements = [
        "\n".join(code(path).split("\n")[line - 1 :]).partition(";")[0]
        for path, line in error.places
        if path.is_relative_to(kernel.tree.root)
    ]
    seen: set[str] = set()
    for statement in statements:
        yield statement
        for word in dict.fromkeys(WORD.findall(statement)):
            if word not in seen:
                seen.add(word)
                statements += kernel.definitions.get(word, ())


def _switches(kernel: Kernel, error: Error) -> Iterator[str]:
    """The host's macros that are tested in the kernel or in the error's file."""
    files = (path for path in (error.places[0][0], kernel.path) if path.is_relative_to(kernel.tree.root))
    reserved = kernel.tree.metalium.words | kernel.tree.metalium.inputs | defined_macros(kernel.text)
    tested = dict.fromkeys(macro for path in files for macro in tested_macros(code(path)))
    return (macro for macro in tested if macro not in reserved and not macro.startswith("ARCH_"))


def _variations(kernel: Kernel, guess: Guess, error: Error) -> Iterator[Guess]:
    """Each differs from `guess` in one thing that may bear on the error."""
    suspects: dict[Argument, None] = {}
    tensors: list[str] = []
    for statement in _statements(kernel, error):
        tensors += (name for space, name in names_in(statement) if space == "tensor")
        words = (
            word for word in WORD.findall(statement) if word in guess.macros or ("args", word) in guess.names
        )
        suspects |= dict.fromkeys((*words, *arguments_in(statement)))
    if not error.is_of_a_value:
        yield from (
            guess.with_macro(each, form) for each in guess.macros if each in suspects for form in Form
        )
    if not error.is_undeclared:
        if guess.names_of("tensor"):
            yield replace(guess, sharded=True)
        yield from (replace(guess, lists=guess.lists | {name}) for name in tensors)
        yield from (replace(guess, default=default) for default in DEFAULTS)
        for value in VALUES:
            yield from (guess.with_value(each, value) for each in suspects if guess.value(each) != value)
        yield from (replace(guess, format=format) for format in FORMATS)
    if error.is_undeclared or error.is_assertion:
        yield from (
            guess.with_macro(each, Form.NUMBER).with_value(each, 1) for each in _switches(kernel, error)
        )


class _Search:
    def __init__(self, kernel: Kernel, compile: Compile) -> None:
        self._kernel = kernel
        self._compile = compile
        self._tried: list[Guess] = []

    def attempt(self, guess: Guess) -> Attempt:
        """It supplies the host's names first, as one that is missing leads Clang to false errors."""
        while True:
            self._tried.append(guess)
            errors = self._compile(self._kernel, guess)
            if (supplied := _supplied(self._kernel, guess, errors)) == guess:
                lacks = (lack(error, self._kernel) for error in errors)
                return Attempt(guess, errors, list(dict.fromkeys(filter(None, lacks))))
            guess = supplied

    def improved(self, best: Attempt) -> Attempt | None:
        for guess in _variations(self._kernel, best.guess, best.errors[0]):
            if len(self._tried) >= MAX_ATTEMPTS:
                break
            if guess in self._tried:
                continue
            attempt = self.attempt(guess)
            stopped_early = any(error.missing_file for error in attempt.errors)
            if attempt.distance < best.distance and not stopped_early:
                return attempt
        return None


def search(kernel: Kernel, compile: Compile) -> Attempt:
    """The best attempt. It stops at anything that Dojix lacks, so that no other guess can hide that."""
    searching = _Search(kernel, compile)
    best = searching.attempt(Guess.first(kernel))
    while best.errors and not best.lacks and (better := searching.improved(best)):
        best = better
    return best
