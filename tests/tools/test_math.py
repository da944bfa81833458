import re
from fractions import Fraction

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot import ToolError
from tools.math import calculate_math
from tools.math.calculate import calculate

ANSWERS = {
    "2 + 3 * 4": "14",
    "0.1+0.2": "0.3",
    "2^3+1": "9",
    "-2^2": "-4",
    "2^3^2": "512",
    "2^-1": "0.5",
    "2**100": "1267650600228229401496703205376",
    "5000000**2": "25000000000000",
    "1/3 + 1/3": "0.666666666666667 (2/3)",
    "1 1/2 + 2½": "4",
    "15% of 240": "36",
    "240的15%是多少？": "36",
    "20% off 50": "40",
    "1000*(1+5%)^2": "1102.5",
    "10 % 3": "1",
    "17 mod 5 + 7 // 2": "5",
    "（２＋３）×4÷8 =": "2.5",
    "3 x 4": "12",
    "1,000 + 1 234 567": "1235567",
    "$1,200.50 * 2": "2401",
    "1.5万 + 1e3": "16000",
    "5! + 3!": "126",
    "2(3+4)(1+1)": "28",
    "2π": "6.28318530717959",
    "√16 + √(4+5) + 2³": "15",
    "sqrt(2)^2": "2",
    "(-8)^(1/3)": "-2",
    "SIN(30°) + cos(60 degrees)": "1",
    "sin(pi)": "0",
    "degrees(asin(1))": "90",
    "sin(30)": "-0.988031624092862 (angles are in radians; write 30° for degrees)",
    "log(100)": "4.60517018598809 if log means ln; 2 if it means log10",
    "floor(log(8,2)) + log10(1000) + math.log2(4) + ln(e)": "9",
    "round(2.5) + round(2.675, 2)": "5.68",
    "mean(100,200,300) + median([1, 2, 3, 10])": "202.5",
    "max(1,000, 2)": "1000",
    "stdev(2, 4, 4, 4, 5, 5, 7, 9)": "2.1380899352994",
    "comb(52, 5) + gcd(12, 18) + 0xff": "2599221",
    "(1 + 1/1000000)^1000000": "2.71828046931938",
    "sqrt(10^200 + 1) - 10^100": "5e-101",
    "exp(1000) + 1 - exp(1000)": "1",
    "+".join(["1"] * 3000): "3000",
    "5 km to miles": "3.10685596119 mile",
    "5 KM in Miles": "3.10685596119 mile",
    "100 F to C": "37.7777777778 degree_Celsius",
    "-40℃ to °F": "-40 degree_Fahrenheit",
    "5 ft 3 in to cm": "160.02 centimeter",
    "60 mph to km/h": "96.56064 kilometer / hour",
    "(1+1) GB to mb": "2000 megabyte",
    "3斤换算成公斤": "1.5 kilogram",
    "1 m² to cm^2": "10000 centimeter ** 2",
    "1 gallon to liters": "3.785411784 liter (US measure)",
}
REFUSALS = {
    "two ways": ["6/2(1+2)", "1/2pi", "e^2pi", "2 3", "sin 2pi"],
    "percentage of what": ["200 + 10%", "10 % -3", "1,200 - 15%"],
    "with a point": ["1,5 + 2"],
    "commas": ["log(1,000)", "mean(100,200, 300)"],
    "divides by zero": ["1/0", "tan(90°)", "0^-1", "1 mod 0"],
    "real numbers": ["sqrt(-1)", "ln(0)", "asin(2)"],
    "does not take": ["2.5!", "(-1)!", "sqrt(1, 2)", "mode(1, 2)"],
    "do not understand": ["__import__('os')", "x=3", "'a'*9", "5!!", "n0"],
    "ends too early": ["", "(1+2", "2*"],
    "nested too deeply": ["(" * 500 + "1" + ")" * 500, "2^" * 500 + "2"],
    "cannot convert": ["5 km to kg", "5 USD to EUR"],
    "a conversion like": ["5 m**9**9**9 to km"],
    "over 10000 digits": [
        *(
            "3999999**3999999",
            "9^9^9",
            "1e999999999",
            "99999999!",
            "9999!",
            "exp(1e9)",
            "10^9000*10^9000",
        ),
        *("comb(10^9, 10^8)", "perm(10^99, 10^6)", "round(1, -10^9)", "cosh(1e99)", "0.1^1e9"),
    ],
}


@pytest.mark.parametrize("typed", ANSWERS, ids=lambda typed: typed[:40])
def test_sums_as_people_type_them(typed):
    assert calculate(typed) == ANSWERS[typed]


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_their_cause(cause):
    for typed in REFUSALS[cause]:
        with pytest.raises(ToolError, match=cause):
            calculate(typed)


async def test_the_tool_works_in_a_child_process(make_context):
    assert len((await calculate_math(make_context(direct=True), "1000!")).text) == 2568
    with pytest.raises(ToolError, match="over the limit"):
        await calculate_math(make_context(direct=True), "1+" * 6000)


oracle = mpmath.mp.clone()
oracle.dps = 300
OPERATORS = {"+": oracle.fadd, "-": oracle.fsub, "*": oracle.fmul, "×": oracle.fmul}
FUNCTIONS = {
    "sin({} rad)": oracle.sin,
    "atan({})": oracle.atan,
    "sqrt(abs({}))": lambda x: oracle.sqrt(abs(x)),
    "ln(1 + ({})²)": lambda x: oracle.ln(1 + x * x),
    "({})^3": lambda x: x**3,
    "-({})": lambda x: -x,
    "({}) ÷ 7": lambda x: x / 7,
}
leaves = st.decimals(0, 9999, places=2).map(lambda n: (f"{n:,}", oracle.mpf(str(n))))
trees = st.recursive(
    leaves | st.just(("π", +oracle.pi)),
    lambda inner: (
        st.builds(
            lambda a, op, b: (f"({a[0]} {op} {b[0]})", OPERATORS[op](a[1], b[1])),
            inner,
            st.sampled_from(list(OPERATORS)),
            inner,
        )
        | st.builds(
            lambda f, a: (f.format(a[0]), FUNCTIONS[f](a[1])),
            st.sampled_from(list(FUNCTIONS)),
            inner,
        )
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(trees)
def test_answers_agree_with_mpmath(tree):
    typed, expected = tree
    shown = Fraction(calculate(typed).split()[0])
    assert oracle.almosteq(oracle.mpf(shown.numerator) / shown.denominator, expected, 1e-14, 1e-200)


TOKENS = [
    *"0129.,()+-*/^%!°√π e",
    "9999",
    "1e9",
    "sin",
    "log",
    "mean",
    "comb",
    "round",
    "of",
    " to ",
    "km",
    "mod",
    "off",
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join) | st.text(max_size=8))
def test_any_input_gives_an_answer_or_a_refusal(typed):
    try:
        outcome = calculate(typed)
    except ToolError as refusal:
        words = str(refusal)
        assert re.fullmatch(r"(?s).{10,400}", words)
        assert not re.search(r"Error|Traceback|0x[0-9a-f]{6}|<\w+ ", words.replace(typed, ""))
        return
    assert re.match(r"[-≈]?\s?\d|\w+ ?\(", outcome)
    assert not re.search(r"nan|inf|mpf|Fraction|\dj", outcome)
    # As people also type it: in full-width characters and with spaces around.
    wide = typed.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})
    assert calculate(f" {wide} ") == outcome
    # A plain number means the same when it is given back.
    if re.fullmatch(r"-?[\d.]{1,15}", outcome):
        assert calculate(outcome) == outcome
