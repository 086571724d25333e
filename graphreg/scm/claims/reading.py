"""Reading a claim: `parse` turns its text into terms, and `Reader` finds what their words mean in one SCM.

Nothing in a claim is run as code.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from graphreg.errors import GraphFileError, GraphregError, did_you_mean
from graphreg.graph import Role, clean_name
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
    Term,
)
from graphreg.scm.model import SCM

MAX_LENGTH = 1000
MAX_CASES = 256
QUARTILES = (0.25, 0.5, 0.75)  # where do() sets a continuous variable that has no value
_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "−": "-", "·": "*", "×": "*", "mse": "mean_squared_error"}
_WANTED = {
    "_APART": "⊥ or _||_",
    "NAME": "a variable",
    "VALUE": "a value",
    "NUMBER": "a number, P(…), E(…), accuracy(…), log_loss(…) or mse(…)",
    "SIGN": "one of = < <= > >=",
    "TIMES": "one of + - * /",
    "RPAR": ")",
    "RSQB": "]",
    "COMMA": "a comma",
    "VBAR": "|",
    "$END": "the end",
}


def claim_error(text: str, start: int, cause: str) -> GraphregError:
    """Return an error that points to a character of a claim."""
    line = "".join(" " if character.isspace() else character for character in text)
    return GraphregError(f"in the claim, at character {start + 1}: {cause}\n  {line}\n  {' ' * start}^")


def parse(text: str) -> Statement:
    """Read a claim. Its names and values are still tokens, which no SCM has checked.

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


def _word(token: Token) -> Token:
    """Take a name or a value out of its quotes. As a token it knows where it starts, which errors point to."""
    return token.update(value=clean_name(token[1:-1])) if token[0] in "\"'" else token


def _spelt(token: str) -> Any:
    return _SPELLINGS.get(token, str(token))


@v_args(inline=True)
class _Terms(Transformer[Token, Statement]):
    """One method for each rule of the grammar."""

    def independence(self, left: tuple[Token, ...], right: tuple[Token, ...], after: list[Conditions]) -> Independence:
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

    def score(self, metric: Token, predictor: Token | tuple[Token, ...], where: Token) -> Side:
        name, inputs = (_word(predictor), ()) if isinstance(predictor, Token) else ("", predictor)
        split, environment = (_word(where), None) if where in SPLITS else (None, _word(where))
        return (Score(_spelt(metric[:-1].strip()), name, inputs, split, environment),)

    def names(self, *names: Token) -> tuple[Token, ...]:
        return tuple(map(_word, names))

    def event(self, *conditions: Condition) -> Conditions:
        return conditions

    do = event

    def conditions(self, *parts: Condition | Conditions) -> list[Conditions]:
        given = tuple(part for part in parts if isinstance(part, Condition))
        return [given, tuple(each for part in parts if isinstance(part, tuple) for each in part)]

    def setting(self, name: Token, sign: str = "=", value: Token | None = None) -> Condition:
        return Condition(_word(name), value and _word(value), _spelt(sign))


@dataclass(frozen=True)
class Reader:
    """Reads one claim against an SCM. `invariant` gives the variables that the invariant predictor reads.

    A claim is about logged rows. So each selection that a term does not name becomes one of its conditions.
    """

    text: str
    scm: SCM
    invariant: Callable[[], Sequence[str]]

    def statement(self) -> Statement:
        """Return the claim with variables in place of blocks, and with values of the variables' own types."""
        written = parse(self.text)
        statement = self._independence(written) if isinstance(written, Independence) else written.mapped(self.term)
        if math.prod(len(self.scm.mechanisms[name].values or QUARTILES) for name in statement.unset) > MAX_CASES:
            raise self._error("", f"it stands for over {MAX_CASES} cases. Give some variables a value.")
        return statement

    def term(self, term: Term) -> Term:
        """Read a probability, a mean or a score."""
        if isinstance(term, Score):
            return self._score(term)
        event, given = (tuple(map(self._condition, part)) for part in (term.event, term.given))
        do = self._settings(term.do)
        for word, each in zip(term.event + term.given, event + given, strict=True):
            if each.value is None and self.scm.mechanisms[each.name].values is None:
                raise self._error(word.name, f"{each.name} has no list of values. Give it one, as in {each.name} > 0.")
        self._once(each.name for each in term.do)
        read = Expectation(event, given, do, term.mean_of and self._number(term.mean_of))
        return replace(read, given=given + self._logged([*read.names, *(each.name for each in do)]))

    def _independence(self, claim: Independence) -> Independence:
        strata = [each.name for each in claim.given if each.value is None]
        fixed = tuple(each for each in claim.given if each.value is not None)
        named = self._once([*claim.left, *claim.right, *(each.name for each in claim.conditions)])
        given = (*map(Condition, self._variables(strata)), *self._settings(fixed), *self._logged(named))
        return Independence(self._variables(claim.left), self._variables(claim.right), given, self._settings(claim.do))

    def _score(self, score: Score) -> Score:
        scm, where = self.scm, score.split or score.environment
        label = scm._role(Role.LABEL)
        if score.predictor not in ("plain", "invariant", ""):
            mend = f"Write plain, invariant, or a list such as [{score.predictor}]."
            raise self._error(score.predictor, f'there is no predictor "{score.predictor}". {mend}')
        if where == "test" and score.split and not scm.test_environments:
            raise self._error(
                where, "there is no test environment. Name an environment; in an SCM, mark some as `test`."
            )
        if score.metric == "mean_squared_error" and isinstance((scm.mechanisms[label].values or [0])[0], str):
            raise self._error(where, f"{label} is no number, so it has no mse. Use accuracy or log_loss.")
        for word in score.inputs:
            if label in self._variables([word]):
                raise self._error(word, f"{label} is the label, so no predictor reads it. Remove it.")
        named = {"plain": lambda: scm.variables.features, "invariant": self.invariant}
        inputs = tuple(named[score.predictor]()) if score.predictor else self._variables(score.inputs)
        level = (
            None if score.split else self._condition(Condition(scm._role(Role.ENVIRONMENT), score.environment)).value
        )
        return replace(score, inputs=tuple(sorted(set(inputs))), environment=level)

    def _variables(self, words: Iterable[str]) -> tuple[str, ...]:
        """Expand blocks, and the word `invariant` where no variable has that name."""

        def members(word: str) -> Sequence[str]:
            if word in self.scm.variables:
                return [self._variable(word)]
            return self.scm.blocks.get(word) or (self.invariant() if word == "invariant" else [self._variable(word)])

        return tuple(name for word in words for name in members(word))

    def _variable(self, word: str) -> str:
        scm = self.scm
        if word in scm.variables:
            return clean_name(word)
        if word in scm.blocks:
            raise self._error(word, f"{word} is a block. Name one of its variables: {', '.join(scm.blocks[word])}.")
        known = sorted([*scm.mechanisms, *scm.blocks])
        hint = did_you_mean(word, known) or f" It has {', '.join(known[:20])}."
        raise self._error(word, f'{scm.name} has no variable "{word}".{hint}')

    def _number(self, word: str) -> str:
        name = self._variable(word)
        if isinstance((self.scm.mechanisms[name].values or [0])[0], str):
            raise self._error(word, f"the values of {name} are names, not numbers. Ask for P({name} = a value).")
        return name

    def _condition(self, written: Condition) -> Condition:
        name = (self._variable if written.sign == "=" else self._number)(written.name)
        if (value := written.value) is None:
            return Condition(name)
        try:
            return Condition(name, self.scm._level(name, value) if written.sign == "=" else float(value), written.sign)
        except ValueError as error:
            cause = error.cause if isinstance(error, GraphFileError) else f'"{value}" is no number. Write one.'
            raise self._error(value, cause) from None

    def _settings(self, written: Conditions) -> Conditions:
        for each in written:
            if each.sign != "=":
                raise self._error(each.name, f"{each.name} must be set to one value here. Write = for {each.sign}.")
        return tuple(map(self._condition, written))

    def _once(self, words: Iterable[str]) -> list[str]:
        seen: list[str] = []
        for word in words:
            for name in self._variables([word]):
                if name in seen:
                    raise self._error(word, f"{name} stands in two places. Keep one.")
                seen.append(name)
        return seen

    def _logged(self, named: Sequence[str]) -> Conditions:
        return tuple(Condition(name, 1) for name in self.scm.variables.with_role(Role.SELECTION) if name not in named)

    def _error(self, word: object, cause: str) -> GraphregError:
        return claim_error(self.text, getattr(word, "start_pos", 0), cause)
