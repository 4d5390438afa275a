"""How the flags of `harness paper` change study.toml."""
