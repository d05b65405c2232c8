"""The ways in which a claim does not pass."""


class ClaimFailed(AssertionError):
    """The measurement refutes the claim."""


class Inconclusive(AssertionError):
    """A timing could not settle the claim within its budget."""


class ResultsDiffer(AssertionError):
    """Two calls that should be compared do not give the same answer."""


class CannotMeasure(Exception):
    """There is no honest figure for this call. The message has the cause and the remedy."""


class StoreError(Exception):
    """Stored results cannot be read or written. The message names the file."""
