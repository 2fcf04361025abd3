"""The errors that cfjax raises on purpose."""


class InputError(ValueError):
    """The data, a setting or a request cannot be used; the message names the cause."""


class DivergenceError(InputError):
    """Training blew up under the given settings, so there is no model to return."""


class WorkerLostError(ConnectionError):
    """Another process of a multi-host job has died or cannot be reached."""
