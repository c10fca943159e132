"""Imports test modules so that a failed `assert` still has its operands."""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER, source_hash
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from paramixel.support.cache_folder import CacheFolder

EXPLANATION = "_paramixel_explanation"
"""The attribute of an AssertionError that holds its explanation. Its `args` stay as Python makes them."""

# Raise the number whenever rewritten code changes shape.
_CACHE_SUFFIX = ".paramixel1.pyc"


def failure(*message: object) -> AssertionError:
    """Called by a rewritten `assert` that has failed, before any clean-up can change its operands."""
    error = AssertionError(*message)
    try:
        from paramixel.support.assert_explain import explain_running

        setattr(error, EXPLANATION, explain_running(sys._getframe(1)))
    except Exception:
        # The test may have patched `open` or the import system. Its failure matters more.
        pass
    return error


class RewritingLoader(SourceFileLoader):
    """Python's own loader, with its bytecode in a file that a plain import never reads."""

    spare_cache: ClassVar[CacheFolder | None] = None
    """Holds the bytecode when Python is told to write none beside the source."""

    def source_to_code(self, data: Any, path: Any, *args: Any, **options: Any) -> CodeType:  # type: ignore[override]
        cache = self.spare_cache
        if cache is None or not sys.dont_write_bytecode:
            return self._compiled(data, path, *args, **options)
        place = source_hash(os.fsencode(path)).hex()
        name = f"bytecode/{place}.{sys.implementation.cache_tag}.{sys.flags.optimize}{_CACHE_SUFFIX}"
        stamp = MAGIC_NUMBER + source_hash(data)
        if (saved := cache.read(name)) and saved.startswith(stamp):
            code: CodeType = marshal.loads(saved[len(stamp) :])
        else:
            code = self._compiled(data, path, *args, **options)
            cache.write(name, stamp + marshal.dumps(code))
        return code

    def _compiled(self, data: Any, path: Any, *args: Any, **options: Any) -> CodeType:
        # Most unittest modules have `assertEqual` and no `assert`: they need not pay for a syntax tree.
        if not sys.flags.optimize and any(b"assert" + after in data for after in (b" ", b"(", b"\t")):
            from paramixel.support.assert_transform import compile_rewritten

            if code := compile_rewritten(data, path):
                return code
        return super().source_to_code(data, path, *args, **options)

    def get_data(self, path: str) -> bytes:
        return super().get_data(self._redirected(path))

    def set_data(self, path: str, data: Any, **options: Any) -> None:
        super().set_data(self._redirected(path), data, **options)

    def _redirected(self, path: str) -> str:
        own_bytecode = f"{os.path.basename(self.path).removesuffix('.py')}.{sys.implementation.cache_tag}."
        if os.path.basename(path).startswith(own_bytecode) and path.endswith(".pyc"):
            return path.removesuffix(".pyc") + _CACHE_SUFFIX
        return path


class rewriting_asserts:
    """Within `with`, rewrites each newly imported source file whose path `wanted` accepts."""

    def __init__(self, wanted: Callable[[str], bool]) -> None:
        self._wanted = wanted

    def __enter__(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def __exit__(self, *exception: object) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and self._wanted(spec.origin):
            spec.loader = RewritingLoader(name, spec.origin)
        return spec
