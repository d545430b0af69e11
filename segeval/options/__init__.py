"""Every option, declared once. Flags, keywords, their checks and `help()` all follow from it.

A group of options is a `TypedDict` whose annotations hold an `Option` each. A function or a verb
takes whole groups, by inheriting them. Nothing here imports NumPy, so that `--help` is quick.
"""

import inspect
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import cache, wraps
from numbers import Real
from types import NoneType
from typing import (
    Any,
    ForwardRef,
    Literal,
    NamedTuple,
    ParamSpec,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
)

from segeval.errors import InputError, check_choice
from segeval.text import as_flag

Group = TypeVar("Group", bound=Mapping[str, object])
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

Parser = Callable[[str], Any]

REQUIRED = inspect.Parameter.empty


class OptionError(InputError):
    """An option's value is out of range, or options do not go together. The command exits 2."""


class Section(Enum):
    """The headings of `--help`, in order."""

    SAMPLE_SIZE = "Sample size"
    POINTS = "Sample points"
    DESIGN = "Sample design"
    CLASSES = "Classes"
    READING = "Reading files"
    PAIRING = "Pairing and aligning files"
    PLACES = "Places"
    SPREAD = "Spread from place to place"
    METRICS = "Metrics"
    TESTS = "Intervals and tests"
    MEASURES = "Boundaries, distances and objects"
    SCORES = "Class scores, for AUPRC"
    OUTPUT = "Output"
    RUNNING = "Running"


class Limits(NamedTuple):
    """The numbers that an option takes. If they are `open`, the two ends are not among them."""

    least: float
    most: float = math.inf
    whole: bool = False
    open: bool = False

    def checked(self, name: str, value: Any) -> float:
        """The value, as an int if it is a whole number."""
        if getattr(value, "shape", None) == ():  # NumPy's or torch's form of one number
            value = value.item()
        if not self._hold(value):
            raise OptionError(f"{as_flag(name)} takes {self}, and not {value!r}.")
        return int(value) if value == int(value) else float(value)

    def _hold(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, Real):
            return False
        number: Any = value
        if number == math.inf or (self.open and number in (self.least, self.most)):
            return False
        return bool(self.least <= number <= self.most and (number % 1 == 0 or not self.whole))

    def __str__(self) -> str:
        kind = "a whole number" if self.whole else "a number"
        if self.most == math.inf:
            return f"{kind} {'above' if self.open else 'of at least'} {self.least}"
        if self.open:
            return f"{kind} between {self.least} and {self.most}"
        return f"{kind} from {self.least} to {self.most}"


class Option(NamedTuple):
    """One keyword argument, and its flag. A `bool` is a switch, and a `Literal` a choice.

    Attributes:
        metavar: What stands for the value in `--help`.
        parse: From a flag's text to the value, or one for each of its words. It raises ValueError.
        by_default: What happens without the option, if `default` does not tell.
        more: What only `help()` has room for, such as the types that Python may pass.
        flag: The flag's name if it is not the keyword's, or None if there is no flag.
        choices: The words that it takes. They come from its type.
    """

    section: Section
    help: str
    metavar: str = ""
    parse: Parser | tuple[Parser, ...] | None = None
    limits: Limits | None = None
    default: Any = None
    by_default: str = ""
    more: str = ""
    flag: str | None = ""
    repeats: bool = False
    choices: tuple[str | None, ...] = ()

    def about(self, subject: str) -> "Option":
        """The option with this in place of the "{}" in its help."""
        return self._replace(help=self.help.format(subject))

    @property
    def shown_default(self) -> str:
        has_value = not any(self.default is each for each in (None, False, REQUIRED))
        return self.by_default or (str(self.default) if has_value else "")


@cache
def declared(group: type) -> dict[str, Option]:
    """The options of a group, by keyword."""
    options = {}
    for name, annotation in group.__annotations__.items():
        kind, option = get_args(annotation)
        default = False if kind is bool else option.default
        options[name] = option._replace(default=default, choices=_choices(kind))
    return options


def _choices(kind: Any) -> tuple[str | None, ...]:
    members = get_args(kind) if get_origin(kind) is Union else (kind,)
    if not all(member is NoneType or get_origin(member) is Literal for member in members):
        return ()
    return tuple(word for member in members for word in get_args(member) or [None])


@cache
def _defaults(group: type) -> dict[str, Any]:
    return {name: option.default for name, option in declared(group).items()}


def filled(group: type[Group], given: Mapping[str, object]) -> Group:
    """The group's options among these, with defaults for the rest."""
    defaults = _defaults(group)
    return cast(Group, defaults | {name: given[name] for name in given.keys() & defaults.keys()})


def changed(group: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The group's options among these that differ from their defaults."""
    return {
        name: value
        for name, default in _defaults(group).items()
        if (value := options.get(name, default)) is not default
        # Only words and numbers are compared, since an array would give an array.
        and not (isinstance(value, str | Real) and value == default)
    }


def takes(
    group: type,
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Check a public function's `**options`, fill in their defaults, and show them in `help()`."""
    options, defaults = declared(group), _defaults(group)
    required = [name for name, default in defaults.items() if default is REQUIRED]

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        @wraps(function)
        def with_options(*arguments: Any, **keywords: Any) -> Returned:
            for name in required:
                if name not in keywords:
                    raise TypeError(f"{function.__name__}() needs the keyword argument '{name}'")
            for name, value in keywords.items():
                if name in options:
                    keywords[name] = checked(name, options[name], value)
                elif name not in signature.parameters:
                    text = f"{function.__name__}() got an unexpected keyword argument '{name}'"
                    raise TypeError(text)
            return function(*arguments, **defaults | keywords)

        signature = _with_keywords(inspect.signature(function), group)
        with_options.__signature__ = signature  # type: ignore[attr-defined]
        described = (_described(name, option) for name, option in options.items())
        with_options.__doc__ = "\n".join([inspect.getdoc(function) or "", "\nOptions:", *described])
        return with_options

    return decorate


def checked(name: str, option: Option, value: Any) -> Any:
    """The value, in a form that can be read any number of times."""
    if isinstance(value, Iterator):
        value = list(value)
    elif isinstance(value, dict) and any(isinstance(own, Iterator) for own in value.values()):
        value = {k: list(own) if isinstance(own, Iterator) else own for k, own in value.items()}
    if option.choices:
        check_choice(name, value, *option.choices)
    if option.limits and value is not option.default:
        return option.limits.checked(name, value)
    return bool(value) if option.default is False else value


def _with_keywords(signature: inspect.Signature, group: type) -> inspect.Signature:
    *parameters, _ = signature.parameters.values()
    for name, default in _defaults(group).items():
        kind = get_args(group.__annotations__[name])[0]
        kind = kind.__forward_arg__ if isinstance(kind, ForwardRef) else kind
        keyword_only = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword_only, default=default, annotation=kind))
    return signature.replace(parameters=parameters)


def _described(name: str, option: Option) -> str:
    """An entry of a docstring, in which each flag is named as its keyword."""
    by_default = f"By default: {option.by_default}." if option.by_default else ""
    text = " ".join(filter(None, [f"{name}:", option.help, by_default, option.more]))
    text = re.sub(r"--([a-z-]+)", lambda flag: f"`{flag[1].replace('-', '_')}`", text)
    return textwrap.fill(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
