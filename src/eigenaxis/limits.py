"""What this machine's memory can hold, checked before anything large is allocated."""

from functools import cache
from pathlib import Path

from eigenaxis.errors import EigenaxisError, Phrase

_ALWAYS_FITS = 256 << 20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def fits_in_memory(n_bytes: float) -> bool:
    """Whether this much can be allocated at all."""
    return n_bytes <= _ALWAYS_FITS or n_bytes <= memory_size()


def memory_error(n_bytes: float, work: Phrase, remedy: Phrase) -> EigenaxisError:
    """For work that cannot fit, which is better refused than killed by the system."""
    sizes = {"needed": n_bytes / 1e9, "total": memory_size() / 1e9}
    return EigenaxisError("common.out_of_memory", work=work, remedy=remedy, **sizes)


@cache
def memory_size() -> int:
    """Bytes of memory in all. Free memory would make the choice of solver vary between runs."""
    import psutil

    sizes = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        sizes.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        sizes.append(int(text))
    return int(min(size for size in sizes if size > 0))
