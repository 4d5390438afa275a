def methods() -> None:
    pass
