"""Numbers that are exact fractions for as long as they can be, and never too large."""

import math
import sys
from decimal import Decimal
from fractions import Fraction
from typing import Any

import mpmath

from bot import ToolError
from bot.support.i18n import _

MAX_DIGITS = 10_000
SHOWN_DIGITS = 15
_MAX_BITS = int(MAX_DIGITS * math.log2(10))

Number = Any  # A Fraction, or an mpmath float.


def too_large() -> ToolError:
    return ToolError(_("That needs a number of over {most} digits.", most=MAX_DIGITS))


class Arithmetic:
    def __init__(self, digits: int) -> None:
        self.mp = mpmath.mp.clone()
        self.mp.dps = digits
        self.noise = self.mp.mpf(10) ** (8 - digits)
        self._extreme_bits = 0
        self._is_rounded = False

    @property
    def needs_digits(self) -> int:
        """Enough that the largest and the smallest number met can be added without loss."""
        return 30 + self._extreme_bits if self._is_rounded else 0

    def real(self, value: Number) -> Number:
        self._is_rounded = True
        return (
            self.mp.mpf(value.numerator) / value.denominator
            if isinstance(value, Fraction)
            else value
        )

    def settle(self, value: Number) -> Number:
        """Check a result's size. One that misses a whole number by rounding alone becomes it."""
        if isinstance(value, Fraction | int):
            value = Fraction(value)
            bits = max(value.numerator.bit_length(), value.denominator.bit_length())
            self._extreme_bits = max(self._extreme_bits, bits)
            if bits <= _MAX_BITS:
                return value
            value = self.real(value)
        self._is_rounded = True
        if not isinstance(value, self.mp.mpf) or not self.mp.isfinite(value):
            raise ToolError(_("That has no value among the real numbers."))
        if not value:
            return Fraction(0)
        if (bits := abs(self.mp.mag(value))) > _MAX_BITS:
            raise too_large()
        self._extreme_bits = max(self._extreme_bits, bits)
        whole = self.mp.nint(value)
        is_whole = bits < self.mp.prec / 2 and abs(value - whole) < self.noise * abs(whole)
        return Fraction(int(whole)) if is_whole else value

    def add(self, a: Number, b: Number) -> Number:
        if _are_exact(a, b):
            return self.settle(a + b)
        a, b = self.real(a), self.real(b)
        return self.settle(self.denoised(a + b, abs(a)))

    def multiply(self, a: Number, b: Number) -> Number:
        return self.settle(a * b if _are_exact(a, b) else self.real(a) * self.real(b))

    def divide(self, a: Number, b: Number) -> Number:
        return self.settle(a / b if _are_exact(a, b) else self.real(a) / self.real(b))

    def floor_divide(self, a: Number, b: Number) -> Number:
        return self.floor(self.divide(a, b))

    def modulo(self, a: Number, b: Number) -> Number:
        if _are_exact(a, b):
            return self.settle(a % b)
        return self.add(a, -self.multiply(b, self.floor_divide(a, b)))

    def floor(self, value: Number) -> Fraction:
        if isinstance(value, Fraction):
            return Fraction(math.floor(value))
        return Fraction(int(self.mp.floor(self.precise(value))))

    def power(self, base: Number, exponent: Number) -> Number:
        if base == 0 and exponent < 0:
            raise ZeroDivisionError
        if base == 0 or base == 1:
            return Fraction(1) if exponent == 0 else base
        if _are_exact(base, exponent) and exponent.denominator == 1:
            if base == -1:
                return Fraction(-1 if exponent % 2 else 1)
            size = max(abs(base.numerator), base.denominator)
            if abs(exponent) <= _MAX_BITS and abs(exponent) * math.log2(size) <= _MAX_BITS:
                return self.settle(base ** int(exponent))
        if base < 0 and isinstance(exponent, Fraction) and exponent.denominator % 2:
            return (-1 if exponent.numerator % 2 else 1) * self.power(-base, exponent)
        base, exponent = self.real(base), self.real(exponent)
        if abs(exponent * self.mp.log(abs(base), 2)) > _MAX_BITS:
            raise too_large()
        return self.settle(base ** self.precise(exponent))

    def precise(self, value: Number) -> Number:
        """For where the digits after the point matter, however large the number is."""
        value = self.real(value)
        if value and self.mp.mag(value) > self.mp.prec - 80:
            raise ToolError(_("That number is too large to work with accurately."))
        return value

    def denoised(self, value: Number, scale: Number) -> Number:
        """Zero, if that is all that rounding has kept it from being."""
        return self.mp.zero if abs(value) < self.noise * scale else value

    def show(self, value: Number) -> str:
        if not isinstance(value, Fraction):
            return self._rounded(value)
        sys.set_int_max_str_digits(MAX_DIGITS + 100)
        if value.denominator == 1:
            return str(value.numerator)
        for places in range(1, 41):
            if (scaled := value * 10**places).denominator == 1:
                return f"{Decimal(f'{scaled.numerator}e-{places}'):f}"
        is_short = max(abs(value.numerator), value.denominator) < 10**12
        return self._rounded(self.real(value)) + (f" ({value})" if is_short else "")

    def _rounded(self, value: Number) -> str:
        text: str = self.mp.nstr(value, SHOWN_DIGITS, min_fixed=-9, max_fixed=SHOWN_DIGITS)
        return text.removesuffix(".0").replace(".0e", "e")


def _are_exact(a: Number, b: Number) -> bool:
    return isinstance(a, Fraction) and isinstance(b, Fraction)
