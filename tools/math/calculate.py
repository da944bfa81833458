"""From what was typed to the answer in words. simpleeval does the evaluating."""

import ast
import re
from fractions import Fraction

import simpleeval

from bot import ToolError
from bot.support.i18n import _
from tools.math.arithmetic import Arithmetic, Number
from tools.math.functions import constants, functions
from tools.math.notation import normalise
from tools.math.parser import Parsed, parse

START_DIGITS, MOST_DIGITS = 50, 2_500
_CONVERSION = re.compile(
    r"(.+)(?:\s(?:to|in|into|as)\s|->|→|换算[成为]|转换?[成为]|(?:等于|是)多少)(.+)", re.IGNORECASE
)


def calculate(expression: str) -> str:
    text = normalise(expression)
    if conversion := _CONVERSION.fullmatch(text):
        from tools.math.units import convert

        return convert(conversion[1], conversion[2], lambda part: evaluate(parse(part))[0])
    parsed = parse(text)
    value, arithmetic = evaluate(parsed)
    words = arithmetic.show(value)
    if parsed.has_bare_log:
        common, arithmetic = evaluate(parsed, log_base=10)
        words = _(
            "{natural} if log means ln; {common} if it means log10",
            natural=words,
            common=arithmetic.show(common),
        )
    if parsed.has_bare_angle:
        words += " " + _("(angles are in radians; write 30° for degrees)")
    return words


def evaluate(parsed: Parsed, log_base: int | None = None) -> tuple[Number, Arithmetic]:
    """A second pass has the precision that the sizes met in the first one call for."""
    first = Arithmetic(START_DIGITS)
    try:
        value = _run(parsed, first, log_base)
        if not first.needs_digits > START_DIGITS:
            return value, first
    except ToolError:
        if not first.needs_digits > START_DIGITS:
            raise
    second = Arithmetic(min(first.needs_digits, MOST_DIGITS))
    return _run(parsed, second, log_base), second


def _run(parsed: Parsed, arithmetic: Arithmetic, log_base: int | None) -> Number:
    operators = {
        ast.Add: arithmetic.add,
        ast.Sub: lambda a, b: arithmetic.add(a, -b),
        ast.Mult: arithmetic.multiply,
        ast.Div: arithmetic.divide,
        ast.FloorDiv: arithmetic.floor_divide,
        ast.Mod: arithmetic.modulo,
        ast.Pow: arithmetic.power,
        ast.USub: lambda a: -a,
    }
    numbers = {name: arithmetic.settle(Fraction(value)) for name, value in parsed.numbers.items()}
    evaluator = simpleeval.SimpleEval(
        operators, functions(arithmetic, log_base), constants(arithmetic) | numbers
    )
    try:
        return evaluator.eval(parsed.python)
    except ZeroDivisionError:
        raise ToolError(_("That is undefined: it divides by zero.")) from None
    except (ValueError, TypeError):
        raise ToolError(_("A function was given values that it does not take.")) from None
    except (RecursionError, SyntaxError, MemoryError):
        raise ToolError(_("That is nested too deeply.")) from None
