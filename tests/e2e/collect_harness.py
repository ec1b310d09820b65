"""Reads the collector's traces through Perfetto's importer."""

from collections import defaultdict
from pathlib import Path

from harness import perfetto, weft

EVERY_NET_METRIC = """[bpf.nettrack]
scopes = ["host", "process", "peer"]
metrics = ["bytes", "operations", "errors"]
"""
POINTS = """with owners as materialized (
      select t.id, p.name from process_counter_track t join process p using (upid) union all
      select t.id, h.name from thread_counter_track t join thread h using (utid))
    select coalesce(o.name, ''), coalesce((select name from track where id = t.parent_id), ''),
      t.name, t.id, t.unit, c.ts, c.value
    from counter c join counter_track t on c.track_id = t.id left join owners o on o.id = t.id
    order by c.ts, c.id"""


class Counters:
    """Tracks by (process or thread, group, name). Several may share those."""

    def __init__(self, rows):
        self.tracks, self.units = defaultdict(lambda: defaultdict(list)), {}
        for owner, group, name, track, unit, time_ns, value in rows:
            self.tracks[owner, group, name][track].append((int(time_ns), float(value)))
            self.units[name] = unit

    def each(self, *key):
        assert key in self.tracks, sorted(self.tracks)
        return list(self.tracks[key].values())

    def values(self, *key):
        return [value for points in self.each(*key) for _, value in points]

    def total(self, *key):
        return sum(points[-1][1] for points in self.each(*key))

    def area(self, *key):
        """Of a level, each of whose points is of the interval before it. In seconds."""
        pairs = [pair for points in self.each(*key) for pair in zip(points, points[1:])]
        return sum((end - start) * value for (start, _), (end, value) in pairs) / 1e9


def load(trace="trace.perfetto", *queries):
    points, *rest = perfetto(trace, POINTS, *queries)
    return (Counters(points), *rest) if queries else Counters(points)


def collect(config, *words, **options):
    Path("config.toml").write_text(config)
    return weft("collect", "config.toml", *words, **options)


def check_network(counters, printed):
    """Takes what programs/network.c printed."""
    links = [line.split("\t") for line in printed.splitlines()]
    assert len(links) == 4
    for peer, sent, _ in links:
        assert counters.total("sender", peer, f"{peer[:3]}_send") == int(sent)
    for protocol in "tcp", "udp":
        sent, got = (
            sum(int(link[column]) for link in links if link[0].startswith(protocol))
            for column in (1, 2)
        )
        assert counters.total("", "network", f"{protocol}_send") == sent
        assert counters.total("", "network", f"{protocol}_recv") == got
        assert counters.total("sender", "", f"{protocol}_send") == sent
        assert counters.total("network", "", f"{protocol}_recv") == got
        by_peer = {
            key[1].rpartition(":")[0]: counters.total(*key)
            for key in list(counters.tracks)
            if key[0] == "network" and ":" in key[1] and key[2] == f"{protocol}_recv"
        }
        assert by_peer == {
            peer.rpartition(":")[0]: int(got) for peer, _, got in links if peer[:3] == protocol
        }
    assert counters.total("", "network", "total_send") == sum(int(link[1]) for link in links)
    assert counters.total("", "network", "total_recv") == sum(int(link[2]) for link in links)
    counts = {
        "tcp_send_calls": 22,
        "tcp_recv_eof": 2,
        "udp_send_datagrams": 20,
        "udp_recv_datagrams": 20,
        "udp_recv_truncated": 2,
        "udp_recv_would_block": 2,
        "udp_recv_errors": 0,
    }
    assert {name: counters.total("", "network", name) for name in counts} == counts
    assert counters.units["tcp_send"] == "bytes" and counters.units["tcp_recv_eof"] == "count"


def folded(*words):
    """Returns [(frames from the outermost, count)]."""
    lines = weft("dump", "--flame-graph", *words).stdout.splitlines()
    return [(line.rpartition(" ")[0].split(";"), int(line.split()[-1])) for line in lines]


def share(stacks, *names):
    """Of the samples whose stacks have all the names."""
    having = sum(count for frames, count in stacks if set(names) <= set(frames))
    return having / sum(count for _, count in stacks)
