"""What can go wrong, by how a caller reacts. A bad app is none of these: it is a result."""


class FarmError(Exception):
    """The farm, Docker or the provider failed. Says what happened, and in `hint` what to do next."""

    exit_code = 4

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class BadInput(FarmError):
    """Nothing was started."""

    exit_code = 2


class Stopped(FarmError):
    """The run waits for its user."""

    exit_code = 3


class BudgetSpent(Stopped):
    """Of money or of time. What was built until then is still judged."""


class ContainerLost(FarmError):
    """A container or its link is gone. The step can be done again in a new one."""
