"""What the runtime and the client raise."""


class FailpointError(Exception):
    """Bad input, a refused request, or a runtime that did not answer.

    `status` is the HTTP status of a refusal, and None otherwise.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
