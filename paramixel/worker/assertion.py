"""The operands of a failed `assert`."""

from paramixel.support.assert_rewrite import EXPLANATION


def explain_assertion(error: AssertionError) -> str:
    """Such as `assert 4 == 5`, with details on further lines. Empty when there is nothing to add."""
    recorded: str | None = vars(error).get(EXPLANATION)
    if recorded is not None:
        return recorded
    try:
        from paramixel.support.assert_explain import explain_traceback

        return explain_traceback(error.__traceback__)
    except Exception:
        # The test may have left `open` or the import system patched. Its failure matters more.
        return ""
