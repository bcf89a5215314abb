"""Prints the body at a URL, fetched by a forkserver's worker, which needs Unix sockets."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from urllib.request import urlopen


def fetch(url: str) -> str:
    with urlopen(url) as response:
        return str(response.read().decode())


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        print(pool.submit(fetch, sys.argv[1]).result(), end="")
