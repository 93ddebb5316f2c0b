"""Publish shipment events in batches, from a pool of threads."""

import contextlib
import functools
import io
import itertools
import os
import queue
import threading
import time
from collections import Counter

import numpy as np
import orjson

API_TOKEN = os.environ.get("SHIPPING_API_TOKEN", "none")
TIMINGS = Counter()
STAGES = []


def stage(function):
    STAGES.append(function)
    return function


def retry(times, errors=(OSError,)):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            for attempt in range(times):
                try:
                    return function(*args, **kwargs)
                except errors:
                    time.sleep(0.01 * 2**attempt)
            raise RuntimeError(f"{function.__name__} failed {times} times")

        return wrapper

    return decorate


@contextlib.contextmanager
def timed(name):
    started = time.perf_counter()
    try:
        yield
    finally:
        TIMINGS[name] += time.perf_counter() - started


@contextlib.contextmanager
def workers(count, handle):
    inbox = queue.Queue(maxsize=4)

    def serve():
        while (item := inbox.get()) is not None:
            handle(item)

    threads = [threading.Thread(target=serve, name=f"publisher-{i}") for i in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield inbox.put
    finally:
        for _ in threads:
            inbox.put(None)
        for thread in threads:
            thread.join()


def read_feed():
    for number in itertools.count(1):
        day = "" if number == 437 else f"2024-03-{number % 28 + 1:02d}T08:00:00"
        yield f"{number};{'ABC'[number % 3]};{day};{number * 37 % 900 / 10}"


@stage
def parse(lines):
    for line in lines:
        number, depot, day, weight = line.split(";")
        yield {"id": int(number), "depot": depot, "shipped": day, "weight": float(weight)}


@stage
def drop_empty(events):
    yield from (event for event in events if event["weight"] > 0)


@stage
def add_types(events):
    for event in events:
        shipped = np.datetime64(event["shipped"] or "NaT")
        yield {**event, "shipped": shipped, "size": np.array([event["weight"], 1.0])}


def batched(items, size):
    items = iter(items)
    while batch := list(itertools.islice(items, size)):
        yield batch


def publisher(sink, lock):
    @retry(times=3)
    def publish(batch):
        envelope = {"authorization": API_TOKEN, "count": len(batch), "events": batch}
        with timed("encode"):
            payload = orjson.dumps(envelope, option=orjson.OPT_SERIALIZE_NUMPY)
        with lock, timed("send"):
            sink.write(payload + b"\n")

    return publish


def main():
    sink = io.BytesIO()
    feed = itertools.islice(read_feed(), 600)
    events = functools.reduce(lambda stream, step: step(stream), STAGES, feed)
    with timed("total"), workers(3, publisher(sink, threading.Lock())) as submit:
        for batch in batched(events, 25):
            submit(batch)
    print(sink.tell(), "bytes", dict(TIMINGS))


if __name__ == "__main__":
    main()
