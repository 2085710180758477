"""Lets attention and the fused layers take DTensors."""


def register() -> None:
    """Importing DTensor takes a while, so this waits for whoever needs it."""
    from npu_backend._sharding import dispatch

    dispatch.register()
