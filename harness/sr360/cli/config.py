"""harness.toml in the working folder replaces the defaults of the flags."""

from pathlib import Path

CONFIG = Path("harness.toml")


def read_defaults() -> dict[str, str]:
    if not CONFIG.exists():
        return {}
    from sr360.plugins.folders import Strict, read_toml

    class Defaults(Strict):
        methods: str | list[str] | None = None
        scale: int | str | list[int] | None = None
        dataset: str | None = None
        preset: str | None = None
        protocol: str | None = None
        runtime: str | None = None
        device: str | None = None
        timeout: float | None = None
        memory_gb: float | None = None

    chosen = read_toml(Defaults, CONFIG).model_dump(exclude_none=True)
    return {key: ",".join(map(str, value)) if isinstance(value, list) else str(value) for key, value in chosen.items()}
