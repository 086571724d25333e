"""From the text of a claim to its terms. Nothing in it is run as code."""

from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from graphreg.errors import GraphregError
from graphreg.graph import clean_name
from graphreg.scm.claims.terms import (
    SPLITS,
    Condition,
    Conditions,
    Expectation,
    Independence,
    Inequality,
    Score,
    Side,
    Statement,
)

MAX_LENGTH = 1000
_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "−": "-", "·": "*", "×": "*", "mse": "mean_squared_error"}
_WANTED = {
    "_APART": "⊥ or _||_",
    "NAME": "a variable",
    "VALUE": "a value",
    "NUMBER": "a number, P(…), E(…), accuracy(…), log_loss(…) or mse(…)",
    "SIGN": "one of = < <= > >=",
    "RPAR": ")",
    "RSQB": "]",
    "COMMA": "a comma",
    "VBAR": "|",
    "$END": "the end",
}


class Word(str):
    """A name or a value, which knows where in its claim it starts."""

    start = 0


def claim_error(text: str, start: int, cause: str) -> GraphregError:
    """Return an error that points to a character of a claim."""
    line = "".join(" " if character.isspace() else character for character in text)
    return GraphregError(f"in the claim, at character {start + 1}: {cause}\n  {line}\n  {' ' * start}^")


def parse(text: str) -> Statement:
    """Read a claim. Its names and values are still `Word`s, which no SCM has checked.

    >>> print(parse("y _||_ e | x, do(r = 1)"))
    y ⊥ e | x, do(r=1)
    """
    if not isinstance(text, str):
        raise GraphregError(f'a claim is a text, such as "x ⊥ e | y", and not {type(text).__name__}.')
    if len(text) > MAX_LENGTH:
        raise GraphregError(f"a claim may have {MAX_LENGTH:,} characters, and this one has {len(text):,}. Split it.")
    try:
        statement: Any = _parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        start = len(text.rstrip()) if ended else error.pos_in_stream or 0
        stopped: Any = error.interactive_parser
        accepted = stopped.accepts()
        wanted = "; or ".join(words for name, words in _WANTED.items() if name in accepted)
        found = "it ends too soon" if ended else f'"{text[start:].split()[0][:20]}" cannot stand here'
        raise claim_error(text, start, f"{found}. Write {wanted}.") from None
    assert isinstance(statement, Statement)
    return statement


@cache
def _parser() -> Lark:
    grammar = files("graphreg.scm.claims").joinpath("claim.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_Terms())


def _word(token: Token) -> Word:
    word = Word(clean_name(token[1:-1]) if token[0] in "\"'" else token)
    word.start = token.start_pos or 0
    return word


def _spelt(token: str) -> Any:
    return _SPELLINGS.get(token, str(token))


@v_args(inline=True)
class _Terms(Transformer[Token, Statement]):
    """One method for each rule of the grammar."""

    def independence(self, left: tuple[Word, ...], right: tuple[Word, ...], after: list[Conditions]) -> Independence:
        return Independence(left, right, *after)

    def comparison(self, left: Side, sign: Token, right: Side) -> Inequality:
        return Inequality(left, _spelt(sign), right)

    def arithmetic(self, left: Side, sign: Token, right: Side) -> Side:
        return (*left, *right, _spelt(sign))

    def number(self, digits: Token) -> Side:
        return (Fraction(digits),)

    def negative(self, sign: Token, side: Side) -> Side:
        return (Fraction(0), *side, "-")

    def probability(self, event: Conditions, after: list[Conditions]) -> Side:
        return (Expectation(event, after[0], after[1]),)

    def mean(self, name: Token, after: list[Conditions]) -> Side:
        return (Expectation((), after[0], after[1], _word(name)),)

    def score(self, metric: Token, predictor: Token | tuple[Word, ...], where: Token) -> Side:
        name, inputs = (_word(predictor), ()) if isinstance(predictor, Token) else ("", predictor)
        split, environment = (_word(where), None) if where in SPLITS else (None, _word(where))
        return (Score(_spelt(metric[:-1].strip()), name, inputs, split, environment),)

    def names(self, *names: Token) -> tuple[Word, ...]:
        return tuple(map(_word, names))

    def event(self, *conditions: Condition) -> Conditions:
        return conditions

    do = event

    def conditions(self, *parts: Condition | Conditions) -> list[Conditions]:
        given = tuple(part for part in parts if isinstance(part, Condition))
        return [given, tuple(each for part in parts if isinstance(part, tuple) for each in part)]

    def setting(self, name: Token, sign: str = "=", value: Token | None = None) -> Condition:
        return Condition(_word(name), value and _word(value), _spelt(sign))
