"""The expressions of `-k`."""

import re
from collections.abc import Callable
from typing import NoReturn

from paramixel.model.errors import ConfigurationException

Matcher = Callable[[str], bool]

_OPERATORS = ("and", "or", "not", "(", ")")


def compile_keywords(expression: str) -> Matcher:
    """Text to find, in any case, joined by `and`, `or`, `not` and brackets."""
    matcher = _Parser(expression).parse()
    return lambda text: matcher(text.casefold())


class _Parser:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._tokens: list[str] = re.findall(r"[()]|[^\s()]+", expression)[::-1]

    def parse(self) -> Matcher:
        matcher = self._either()
        if self._tokens:
            self._expected("'and' or 'or'")
        return matcher

    def _either(self) -> Matcher:
        options = [self._both()]
        while self._accept("or"):
            options.append(self._both())
        return options[0] if len(options) == 1 else lambda text: any(option(text) for option in options)

    def _both(self) -> Matcher:
        parts = [self._term()]
        while self._accept("and"):
            parts.append(self._term())
        return parts[0] if len(parts) == 1 else lambda text: all(part(text) for part in parts)

    def _term(self) -> Matcher:
        if self._accept("not"):
            negated = self._term()
            return lambda text: not negated(text)
        if self._accept("("):
            inner = self._either()
            if not self._accept(")"):
                self._expected("')'")
            return inner
        # Names of actions may hold spaces, so words in a row are one phrase.
        words = []
        while self._tokens and self._tokens[-1] not in _OPERATORS:
            words.append(self._tokens.pop())
        if not words:
            self._expected("text to look for")
        phrase = " ".join(words).casefold()
        return lambda text: phrase in text

    def _accept(self, token: str) -> bool:
        found = self._tokens[-1:] == [token]
        if found:
            self._tokens.pop()
        return found

    def _expected(self, what: str) -> NoReturn:
        place = f"before {self._tokens[-1]!r}" if self._tokens else "at the end"
        raise ConfigurationException(f"bad -k expression {self._expression!r}: expected {what} {place}")
