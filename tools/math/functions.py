"""The functions and constants that an expression may use."""

import math
import statistics
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce

from tools.math.arithmetic import MAX_DIGITS, Arithmetic, Number, too_large

Function = Callable[..., Number]

TAKES_ANGLE = ("sin", "cos", "tan", "cot", "sec", "csc")
TAKES_SEVERAL = {
    *("log", "round", "pow", "root", "mod", "gcd", "lcm", "comb", "perm", "atan2", "hypot"),
    *("min", "max", "sum", "prod", "mean", "median", "mode"),
    *("stdev", "pstdev", "variance", "pvariance"),
}
OTHER_NAMES = {
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "lg": "log10",
    "fabs": "abs",
    "avg": "mean",
    "average": "mean",
    "stddev": "stdev",
    "ncr": "comb",
    "binomial": "comb",
    "npr": "perm",
    "int": "trunc",
    "power": "pow",
}
_HALF = Fraction(1, 2)


def constants(a: Arithmetic) -> dict[str, Number]:
    return {"pi": +a.mp.pi, "tau": 2 * a.mp.pi, "e": +a.mp.e, "phi": +a.mp.phi}


def functions(a: Arithmetic, log_base: int | None) -> dict[str, Function]:
    table = _rounding(a) | _powers(a, log_base) | _angles(a) | _counting(a) | _statistics(a)
    return {name: partial(_settled, a, function) for name, function in table.items()}


def _settled(a: Arithmetic, function: Function, *values: Number) -> Number:
    return a.settle(function(*values))


def _of_reals(a: Arithmetic, *names: str) -> dict[str, Function]:
    def call(name: str, *values: Number) -> Number:
        return getattr(a.mp, name)(*map(a.real, values))

    return {name: partial(call, name) for name in names}


def _whole(value: Number) -> int:
    if not isinstance(value, Fraction) or value.denominator != 1:
        raise ValueError(value)
    return value.numerator


def _rounding(a: Arithmetic) -> dict[str, Function]:
    def sign(value: Number) -> int:
        return int(value > 0) - int(value < 0)

    def half_up(value: Number, places: Number = Fraction(0)) -> Number:
        """As taught at school, and not to the even digit as Python does."""
        scale = a.power(Fraction(10), Fraction(_whole(places)))
        return sign(value) * a.floor(a.add(a.multiply(abs(value), scale), _HALF)) / scale

    return {
        "abs": abs,
        "sign": sign,
        "floor": a.floor,
        "ceil": lambda value: -a.floor(-value),
        "trunc": lambda value: sign(value) * a.floor(abs(value)),
        "round": half_up,
        "mod": a.modulo,
    }


def _powers(a: Arithmetic, log_base: int | None) -> dict[str, Function]:
    def log(value: Number, base: Number = None) -> Number:
        natural = a.settle(a.mp.ln(a.real(value)))
        return natural if base is None else a.divide(natural, log(base))

    def power(base: Number, exponent: Number, modulus: Number = None) -> Number:
        if modulus is None:
            return a.power(base, exponent)
        if max(exponent, modulus) > 10**1300:
            raise too_large()
        return pow(_whole(base), _whole(exponent), _whole(modulus))

    def hyperbolic(name: str, value: Number) -> Number:
        if abs(value) > 3 * MAX_DIGITS:
            raise too_large()
        return getattr(a.mp, name)(a.real(value))

    return {
        "sqrt": lambda value: a.power(value, _HALF),
        "cbrt": lambda value: a.power(value, Fraction(1, 3)),
        "root": lambda value, degree: a.power(value, a.divide(Fraction(1), degree)),
        "pow": power,
        "exp": lambda value: a.power(+a.mp.e, value),
        "ln": lambda value: log(value),
        "log": lambda value, base=log_base and Fraction(log_base): log(value, base),
        "log2": lambda value: log(value, Fraction(2)),
        "log10": lambda value: log(value, Fraction(10)),
        **{name: partial(hyperbolic, name) for name in ("sinh", "cosh", "tanh")},
        **_of_reals(a, "hypot", "asinh", "acosh", "atanh"),
    }


def _angles(a: Arithmetic) -> dict[str, Function]:
    def wave(name: str, angle: Number) -> Number:
        return a.settle(a.denoised(getattr(a.mp, name)(angle := a.precise(angle)), abs(angle)))

    sin, cos = partial(wave, "sin"), partial(wave, "cos")
    return {
        "sin": sin,
        "cos": cos,
        "tan": lambda angle: a.divide(sin(angle), cos(angle)),
        "cot": lambda angle: a.divide(cos(angle), sin(angle)),
        "sec": lambda angle: a.divide(Fraction(1), cos(angle)),
        "csc": lambda angle: a.divide(Fraction(1), sin(angle)),
        **_of_reals(a, "asin", "acos", "atan", "atan2", "degrees", "radians"),
    }


def _counting(a: Arithmetic) -> dict[str, Function]:
    def perm(n: Number, k: Number) -> int:
        # At least half of the factors are over n / 2.
        if 0 < (k := _whole(k)) <= (n := _whole(n)) and k // 2 > MAX_DIGITS / math.log10(
            max(n // 2, 2)
        ):
            raise too_large()
        return math.perm(_whole(Fraction(n)), k)

    def comb(n: Number, k: Number) -> int:
        n, k = _whole(n), _whole(k)
        # It is at least (n / k) ** k.
        if (few := min(k, n - k)) > 0 and few > MAX_DIGITS / math.log10(n // few):
            raise too_large()
        return math.comb(n, k)

    def lcm(x: Number, y: Number) -> Number:
        return a.settle(math.lcm(_whole(x), _whole(y)))

    return {
        "factorial": lambda n: perm(n, n),
        "perm": perm,
        "comb": comb,
        "gcd": lambda *values: math.gcd(*map(_whole, values)),
        "lcm": lambda *values: reduce(lcm, values),
    }


def _statistics(a: Arithmetic) -> dict[str, Function]:
    def total(*values: Number) -> Number:
        return reduce(a.add, values)

    def mean(*values: Number) -> Number:
        return a.divide(total(*values), Fraction(len(values)))

    def variance(lost: int, *values: Number) -> Number:
        middle = mean(*values)
        squares = (a.power(a.add(value, -middle), Fraction(2)) for value in values)
        return a.divide(total(*squares), Fraction(len(values) - lost))

    def ordered(values: tuple[Number, ...]) -> list[Number]:
        return sorted(values, key=None if all(isinstance(v, Fraction) for v in values) else a.real)

    def mode(*values: Number) -> Number:
        (only,) = statistics.multimode(values)  # A tie has no one answer.
        return only

    return {
        "sum": total,
        "prod": lambda *values: reduce(a.multiply, values),
        "min": lambda *values: ordered(values)[0],
        "max": lambda *values: ordered(values)[-1],
        "mean": mean,
        "median": lambda *v: mean(*ordered(v)[(len(v) - 1) // 2 : len(v) // 2 + 1]),
        "mode": mode,
        "variance": partial(variance, 1),
        "pvariance": partial(variance, 0),
        "stdev": lambda *values: a.power(variance(1, *values), _HALF),
        "pstdev": lambda *values: a.power(variance(0, *values), _HALF),
    }


FUNCTION_NAMES = frozenset(functions(Arithmetic(15), None))
CONSTANT_NAMES = frozenset(constants(Arithmetic(15)))
