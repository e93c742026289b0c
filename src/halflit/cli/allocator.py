"""The C allocator's settings. They hold for the whole process, so only the command line changes them."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Left alone, glibc hands each step's activations back to the kernel, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the largest that mallopt(3) allows
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
