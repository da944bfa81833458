"""Rewrites a sum as the Python that simpleeval reads. What has two readings is refused.

The output holds only operators, known names and names for numbers: nothing that was typed.
"""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

from bot import ToolError
from bot.support.i18n import _
from tools.math.arithmetic import MAX_DIGITS, too_large
from tools.math.functions import CONSTANT_NAMES, FUNCTION_NAMES, TAKES_ANGLE
from tools.math.notation import tokenise

MAX_DEPTH = 50
_MULTIPLIERS = {"万": 10**4, "亿": 10**8, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_ROOTS = {"√": "sqrt", "∛": "cbrt"}


@dataclass
class Parsed:
    python: str = ""
    numbers: dict[str, Fraction] = field(default_factory=dict)
    has_bare_log: bool = False
    has_bare_angle: bool = False


def parse(text: str) -> Parsed:
    parser = _Parser(tokenise(text))
    parser.parsed.python = parser.sum()
    if parser.peek():
        raise parser.unexpected()
    return parser.parsed


def _is_number(token: str) -> bool:
    return bool(re.match(r"\.?[0-9]", token))


def _ambiguous() -> ToolError:
    return ToolError(_("That can be read in two ways. Add brackets or a * to show which you mean."))


class _Parser:
    """One method for each level of precedence, loosest first."""

    def __init__(self, tokens: list[str]) -> None:
        self.parsed = Parsed()
        self._tokens, self._at, self._depth = tokens, 0, 0

    def peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at] if at < len(self._tokens) else ""

    def unexpected(self) -> ToolError:
        if self.peek() == ",":
            return ToolError(_("Write decimals with a point, as in 1.5."))
        if not self.peek():
            return ToolError(_("The sum ends too early."))
        return ToolError(_("I do not understand “{word}” in that sum.", word=self.peek()[:30]))

    def sum(self) -> str:
        terms, shapes, sign = [], [], "+"
        while sign:
            start = self._at
            terms.append(sign.strip("+") + f"({self._product()})")
            shapes.append(self._tokens[start : self._at])
            sign = self._take("+", "-")
        # Is 200 + 10% 220, or 200.1? For 1 + 10% the two agree.
        shares = [
            shape for shape in shapes if shape[-1] == "%" and len(shape) <= 3 and "*" not in shape
        ]
        if shares and any(shape not in shares and shape != ["1"] for shape in shapes):
            raise ToolError(_("A percentage of what? Write 200 * (1 + 10%), or 200 + 0.1."))
        # As one call, a long column of figures does not nest.
        return terms[0] if len(terms) == 1 else f"sum({', '.join(terms)})"

    def _product(self) -> str:
        python, is_divisor = self._signed(), False
        while True:
            if operator := self._take("*", "/", "//", "%", "mod"):
                python += f" {operator.replace('mod', '%')} {self._signed()}"
                is_divisor = operator != "*"
            elif self._tokens[self._at - 1] == "%" and self._take("off"):
                python = f"sum({self._constant(1)}, -({python})) * {self._signed()}"
            elif self._starts_operand(self.peek()):
                if is_divisor or (_is_number(self.peek()) and self._tokens[self._at - 1] != ")"):
                    raise _ambiguous()
                python += f" * {self._power()}"
            else:
                return python

    def _signed(self) -> str:
        is_negative = False
        while sign := self._take("+", "-"):
            is_negative ^= sign == "-"
        return f"(-{self._power()})" if is_negative else self._power()

    def _power(self) -> str:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ToolError(_("That is nested too deeply."))
        python = self._suffixed()
        if self._take("^"):
            python = f"({python} ** {self._signed()})"
            if self._starts_operand(self.peek()) and self._tokens[self._at - 1] != ")":
                raise _ambiguous()
        self._depth -= 1
        return python

    def _suffixed(self) -> str:
        python = self._operand()
        while True:
            if self._take("!"):
                python = f"factorial({python})"
            elif self._take("°") or (self.peek(1) != "(" and self._take("degrees")):
                python = f"radians({python})"
            elif self.peek() == "%" and not self._starts_operand(self.peek(1)) and self._take("%"):
                python = f"({python} / {self._constant(100)})"
            elif word := self._take(*_MULTIPLIERS):
                python = f"({python} * {self._constant(_MULTIPLIERS[word])})"
            elif not (self._take("rad") or (self.peek(1) != "(" and self._take("radians"))):
                return python

    def _operand(self) -> str:
        if _is_number(self.peek()):
            return self._number()
        if constant := self._take(*CONSTANT_NAMES):
            return constant
        if name := self._take(*FUNCTION_NAMES, *_ROOTS):
            return self._call(_ROOTS.get(name, name))
        if not self._take("("):
            raise self.unexpected()
        python = self.sum()
        self._close()
        return f"({python})"

    def _call(self, name: str) -> str:
        start = self._at
        if self._take("("):
            arguments = self._list()
        else:
            arguments = [self._signed()]
            if self._starts_operand(self.peek()) and name not in _ROOTS.values():
                raise _ambiguous()
        has_unit = {"°", "degrees", "rad", "radians", "pi", "tau"} & {
            *self._tokens[start : self._at]
        }
        self.parsed.has_bare_angle |= name in TAKES_ANGLE and not has_unit
        self.parsed.has_bare_log |= name == "log" and len(arguments) == 1
        return f"{name}({', '.join(arguments)})"

    def _list(self) -> list[str]:
        """Arguments, which may come inside one more pair of brackets: `mean([1, 2])`."""
        is_wrapped = self.peek() == "(" and self._wraps_a_list()
        self._at += is_wrapped
        arguments = [self.sum()]
        while self._take(",", ";"):
            arguments.append(self.sum())
        for _bracket in range(1 + is_wrapped):
            self._close()
        return arguments

    def _wraps_a_list(self) -> bool:
        depth = 0
        for token in self._tokens[self._at :]:
            depth += (token == "(") - (token == ")")
            if depth == 0 or (depth == 1 and token == ","):
                return depth == 1
        return False

    def _number(self) -> str:
        written = self._take(self.peek()).replace("_", "")
        if written.startswith(("0x", "0b")):
            return self._constant(int(written, 0))
        if len(exponent := written.partition("e")[2]) > 7 or abs(int(exponent or 0)) > MAX_DIGITS:
            raise too_large()
        whole = self._constant(Fraction(Decimal(written)))
        is_mixed = self.peek(1) == "/" and all(
            w.isdecimal() for w in (written, self.peek(), self.peek(2))
        )
        if not is_mixed:
            return whole
        top, _slash, bottom = self._number(), self._take("/"), self._number()
        return f"({whole} + {top} / {bottom})"

    def _constant(self, value: Fraction | int) -> str:
        name = f"n{len(self.parsed.numbers)}"
        self.parsed.numbers[name] = Fraction(value)
        return name

    def _close(self) -> None:
        if not self._take(")"):
            raise self.unexpected()

    def _take(self, *wanted: str) -> str:
        if (token := self.peek()) not in wanted:
            return ""
        self._at += 1
        return token

    @staticmethod
    def _starts_operand(token: str) -> bool:
        is_name = token in FUNCTION_NAMES or token in CONSTANT_NAMES
        return _is_number(token) or token in ("(", *_ROOTS) or (is_name and token != "mod")
