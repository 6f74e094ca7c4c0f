"""Engine names: a family, then its flags in one fixed order."""

from functools import lru_cache

FLAG_ORDER = (
    "sqpoll",
    "iopoll",
    "hybrid",
    "fixedbufs",
    "fixedfiles",
    "regring",
    "coop_taskrun",
    "single_issuer",
    "defer_taskrun",
    "multishot",
    "linked",
)
_FAMILY_ALIASES = {"aio": "libaio", "uring": "io_uring", "iouring": "io_uring", "io-uring": "io_uring"}


def split_engine(engine: str) -> tuple[str, frozenset[str]]:
    """The family and the flags of an engine name."""
    family, *flags = (part.strip() for part in engine.lower().split("+"))
    return _FAMILY_ALIASES.get(family, family), frozenset(flag for flag in flags if flag)


@lru_cache(maxsize=1024)
def canonical_engine(engine: str) -> str:
    """The one spelling of an engine. Unknown families and flags are kept, since imports bring others."""
    family, flags = split_engine(engine)
    if "sqpoll" in flags:
        flags -= {"fixedfiles"}  # Implied: kernels before 5.11 cannot poll without registered files.
    known = [flag for flag in FLAG_ORDER if flag in flags]
    return "+".join([family, *known, *sorted(flags.difference(FLAG_ORDER))])
