"""The errors and warnings that are particular to RSA inference."""


class ImpossibleError(ValueError):
    """An agent had to choose, and every option has probability zero."""


class PrecisionWarning(UserWarning):
    """Deep recursion has amplified rounding so much that the answer may be wrong."""
