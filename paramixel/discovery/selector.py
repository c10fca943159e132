"""Which of the discovered tests to run."""

from __future__ import annotations

import re
from collections.abc import Iterable

from paramixel.model.errors import ConfigurationException


class Selector:
    """A test must meet every criterion that is given, and any one pattern of each.

    `keyword` is a `-k` expression over ids. `tags`, `packages` and `classes` are regular expressions,
    found anywhere in the name. `ids` are exact, and one that names a composite takes all of it.
    """

    def __init__(
        self,
        keyword: str | None = None,
        tags: Iterable[str] = (),
        packages: Iterable[str] = (),
        classes: Iterable[str] = (),
        ids: Iterable[str] | None = None,
    ) -> None:
        self.keyword = keyword if keyword and keyword.strip() else None
        self._keywords = None
        if self.keyword is not None:
            from paramixel.discovery.keywords import compile_keywords

            self._keywords = compile_keywords(self.keyword)
        self.tags = _patterns("--tag", tags)
        self.packages = _patterns("--package", packages)
        self.classes = _patterns("--class", classes)
        self.ids = None if ids is None else frozenset([ids] if isinstance(ids, str) else ids)

    @property
    def asks_origin(self) -> bool:
        return bool(self.tags or self.packages or self.classes)

    def accepts_id(self, id: str) -> bool:
        return self._keywords is None or self._keywords(id)

    def accepts_origin(self, module: str, class_name: str, tags: Iterable[str]) -> bool:
        """Whether to take a factory or test from there. `class_name` is empty outside a class."""
        return (
            _any_found(self.tags, tags)
            and _any_found(self.packages, (module, module.rpartition(".")[0] or module))
            and _any_found(self.classes, (class_name, f"{module}.{class_name}") if class_name else ())
        )


def _patterns(flag: str, sources: Iterable[str]) -> tuple[re.Pattern[str], ...]:
    patterns = []
    for source in [sources] if isinstance(sources, str) else sources:
        try:
            patterns.append(re.compile(source))
        except (re.error, TypeError) as error:
            raise ConfigurationException(f"{flag} {source!r} is not a regular expression: {error}") from None
    return tuple(patterns)


def _any_found(patterns: tuple[re.Pattern[str], ...], names: Iterable[str]) -> bool:
    return not patterns or any(pattern.search(name) for name in names for pattern in patterns)
