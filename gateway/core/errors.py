"""Failures that a person or a model can act on. Each message names the cause."""


class GatewayError(Exception):
    """Shown as a message, never as a traceback."""


class BadInput(GatewayError):
    pass


class NotFound(GatewayError):
    pass


class StoreUnavailable(GatewayError):
    """The store is locked, full, damaged or out of reach. It may be back for the next call."""


class WrongKey(StoreUnavailable):
    """The encryption key is missing, or does not belong to this store."""


class EmbedderUnavailable(GatewayError):
    """The embedding model is missing, slow or broken. Keywords work without it."""
