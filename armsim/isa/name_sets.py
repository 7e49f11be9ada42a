"""A compact way to write the decoders' long lists of mnemonics, registers and features."""


def name_set(text: str) -> frozenset[str]:
    """The names in `text`, split at spaces. `?` stands for both s and u, so `?div` is sdiv and udiv."""
    return frozenset(name.replace("?", sign) for name in text.split() for sign in "su")


def by_mnemonic(classes: dict[str, str]) -> dict[str, str]:
    """Invert a table that lists the mnemonics of each cost class, so that a mnemonic finds its class."""
    return {mnemonic: name for name, mnemonics in classes.items() for mnemonic in name_set(mnemonics)}
