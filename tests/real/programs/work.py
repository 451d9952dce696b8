"""Threads, a fast timer signal, and callbacks from C."""
import ctypes
import json
import os
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int), ctypes.POINTER(ctypes.c_int))
def compare(left, right):
    return left[0] - right[0]


def work(seed):
    numbers = (ctypes.c_int * 200)(*(i * seed % 211 for i in range(200)))
    ctypes.CDLL(None).qsort(numbers, len(numbers), ctypes.sizeof(ctypes.c_int), compare)
    return zlib.crc32(zlib.compress(json.dumps(list(numbers)).encode()))


signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
while True:
    with ThreadPoolExecutor(4) as pool:
        print(sum(pool.map(work, range(1, 21))), flush=True)
    if not os.path.exists("repeat"):
        break
signal.setitimer(signal.ITIMER_REAL, 0)
