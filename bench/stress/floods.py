"""Many connections: open at once, one after another, and stalled beside a healthy client.

The open ones come by CONNECT, SOCKS and capture, and each one's echo must have the right SHA-256.
The stalled ones are half a request head, half a SOCKS request, half a ClientHello, and a dial with
no answer.
"""

import asyncio
import hashlib
import resource
import statistics
import sys
import time

import lab
from lab import addresses as at

from . import client, echo
from .stage import Figures, Job, Reading, Stage, gauge

HOST = "origin.example.test"
OPEN, PAYLOAD_BYTES, OPENING_AT_ONCE = 10_000, 16384, 200
SPARE_DESCRIPTORS = 192  # that the doors keep for themselves
IN_ONE_RUN, BATCH, AT_ONCE, MOST_GROWTH_KIB = 1_000_000, 5000, 64, 1024
SLOW_READERS, STALLED_OF_EACH_KIND, ROUNDS, MOST_SLOWDOWN = 100, 200, 7, 2


def name_origin(stage: Stage, address: str = at.WEB) -> None:
    """The lab's DNS server would log each of a million lookups."""
    with open("/etc/hosts") as hosts:
        stage.replace_file("/etc/hosts", f"{hosts.read()}{address} {HOST}\n")


async def _echoed(stream: client.Stream, payload: bytes) -> bool:
    reader, writer = stream
    writer.write(payload)
    returned = await reader.readexactly(len(payload))
    return hashlib.sha256(returned).digest() == hashlib.sha256(payload).digest()


async def _hold_and_echo(stage: Stage, jobs: dict[Job, int], address: str) -> Figures:
    streams: list[client.Stream] = []
    for job, count in jobs.items():
        for first in range(0, count, OPENING_AT_ONCE):
            with lab.inside(job.pid):
                opened = await asyncio.gather(*(
                    client.tunnel(client.DOORS[number % 3], address, echo.PORT)
                    for number in range(first, min(first + OPENING_AT_ONCE, count))))
            # A captured connection is known to be through only once it has carried something.
            stage.assertTrue(all(await asyncio.gather(*(_echoed(each, b"?") for each in opened))))
            streams += opened
        stage.assertGreaterEqual(gauge(job.doors).descriptors, 2 * count)
    intact = sum(await asyncio.gather(*(_echoed(each, stage.chance.randbytes(PAYLOAD_BYTES))
                                        for each in streams)))
    stage.assertEqual(intact, len(streams), "payloads whose hash matches")
    fullest = next(iter(jobs))
    figures: Figures = {"open": len(streams), "open_in_one_run": jobs[fullest], "intact": intact,
                        "doors_rss_mib": round(gauge(fullest.doors).rss_kib / 1024, 1)}
    for _, writer in streams:
        writer.close()
    return figures


def open_at_once(stage: Stage) -> Figures:
    """A connection takes two descriptors. What the hard limit keeps out goes to a second run."""
    count, address = stage.size(OPEN), lab.new_address()
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    room = (hard_limit - SPARE_DESCRIPTORS) // 2
    if 2 * room < count:
        stage.skipTest(f"the hard limit on open files is {hard_limit}; raise it, or lower SCALE")
    stage.use(lab.Server([sys.executable, "-m", "bench.stress.echo", address], echo.PORT, address))
    jobs = {Job(stage, "--allow", f"{address}:{echo.PORT}"): share
            for share in (min(count, room), count - room) if share > 0}
    figures = client.run(_hold_and_echo(stage, jobs, address))
    for job, share in jobs.items():
        total = share * (PAYLOAD_BYTES + 1)
        job.finish(connections=share, opened=share, bytes_up=total, bytes_down=total)
    return {**figures, "hard_limit_on_files": hard_limit}


def long_run(stage: Stage) -> Figures:
    """By proxy and by capture in turn. One in a hundred is denied, and one fails."""
    name_origin(stage)
    stage.add_name("refusing.test", at.REFUSING, ttl=60)
    job = Job(stage, "--allow", HOST, "--allow", "refusing.test", limits='record = "4GiB"')
    batches, odd = stage.size(IN_ONE_RUN // BATCH, 4), BATCH // 100
    readings: list[dict[str, Reading]] = []
    began = time.monotonic()
    for batch in range(batches):
        for host, count, failures in ((HOST, BATCH - 2 * odd, 0), ("denied.test", odd, odd),
                                      ("refusing.test", odd, odd)):
            found = job.fetch(count, AT_ONCE, host, by_proxy=batch % 2 == 0)
            stage.assertEqual(found["failures"], failures, f"failures of {host} in batch {batch}")
        # The last few may still be closing.
        job.await_descriptors(readings[0][job.doors.name].descriptors if readings else AT_ONCE)
        readings.append({name: gauge(each) for name, each in job.processes.items()})
    seconds, early = time.monotonic() - began, readings[:max(2, batches // 10)]
    for name, last in readings[-1].items():
        stage.assertLessEqual(last.descriptors, max(each[name].descriptors for each in early), name)
        stage.assertLessEqual(max(each[name].rss_kib for each in readings),
                              max(each[name].rss_kib for each in early) + MOST_GROWTH_KIB, name)
    job.finish(120, connections=batches * BATCH, denied=batches * odd, failed=batches * odd)
    figures: Figures = {"connections": batches * BATCH, "seconds": round(seconds)}
    for when, reading in (("after_a_tenth", early[-1]), ("at_the_end", readings[-1])):
        figures[f"rss_kib_{when}"] = sum(each.rss_kib for each in reading.values())
        figures[f"descriptors_{when}"] = sum(each.descriptors for each in reading.values())
    return {**figures, "record_mib": stage.events_file(job.name).stat().st_size >> 20}


def _stall(job: Job, readers: int, each: int) -> None:
    for _ in range(readers):
        client.plain_socket(job, client.HTTP_DOOR, client.connect_request(HOST, 80)
                            + client.get_request(HOST, "/files/1g"))
    for _ in range(each):
        client.plain_socket(job, client.HTTP_DOOR, b"CONNECT origin.exa")
        client.plain_socket(job, client.SOCKS_DOOR, b"\5\1\0\5\1")
        client.plain_socket(job, client.HTTP_DOOR, client.connect_request(HOST, 443) + b"\x16\3\1")
        client.plain_socket(job, client.HTTP_DOOR, client.connect_request(at.SILENT, 80))


def stalls(stage: Stage) -> Figures:
    """The healthy client runs in turns in this job and in one that has no stalls."""
    patient = lab.Site(HOST, http="client_header_timeout 1h; send_timeout 1h;")
    name_origin(stage, stage.use(patient).address)
    burdened, free = (Job(stage, "--allow", HOST, "--allow", at.SILENT,
                          limits="handshake_seconds = 3600") for _ in range(2))
    readers, each = stage.size(SLOW_READERS, 20), stage.size(STALLED_OF_EACH_KIND)
    _stall(burdened, readers, each)

    def holds_them_all() -> bool:
        """A dial with no answer is the path's socket, and the others are the doors'."""
        ours, idle = (sum(gauge(process).descriptors for process in job.processes.values())
                      for job in (burdened, free))
        return ours - idle >= 2 * readers + 6 * each

    lab.wait_until(holds_them_all, "Postern to hold every stalled connection")
    figures: Figures = {"slow_readers": readers, "stalled_handshakes": 4 * each}
    for what, count, path in (("request", 200, "/quiet"), ("download", 50, "/files/1m")):
        ratios = []
        for _ in range(ROUNDS):
            found = {job: job.fetch(count, 1, HOST, path)
                     for job in stage.chance.sample([burdened, free], 2)}
            stage.assertEqual([one["failures"] for one in found.values()], [0, 0])
            ratios.append(found[burdened]["median_us"] / found[free]["median_us"])
        figures[f"{what}_time_ratio"] = ratio = round(statistics.median(ratios), 2)
        stage.assertLessEqual(ratio, MOST_SLOWDOWN, f"a {what} beside the stalls, over one without")
    lab.wait_until(holds_them_all, "the stalls to be there still")
    figures["doors_rss_mib"] = round(gauge(burdened.doors).rss_kib / 1024, 1)
    burdened.finish(denied=0)
    free.finish(denied=0, failed=0)
    return figures
