def profile() -> None:
    pass
