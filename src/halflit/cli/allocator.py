"""Settings for memory. They hold for the whole process, so only the command line changes them."""

import atexit
import ctypes
import gc
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Left alone, glibc hands each step's activations back to the kernel, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the largest that mallopt(3) allows
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def collect_garbage_seldom() -> None:
    """Importing torch makes a million lasting objects, which Python would search for cycles many times and at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
