"""Tracks by URL, from a server on the loopback address."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pybigtools
import pytest

from cisscan.scanner.formats import ranges


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, (_, fault, name) = self.server, self.path.partition("?")[0].split("/")
        server.requests += 1
        if fault in ("missing", "moved"):
            self.send_response(404 if fault == "missing" else 307)
            self.send_header("Location", f"/fine/{name}")
            return self.end_headers()
        if fault == "dead" or (fault == "flaky" and server.requests % 3):
            return self.connection.close()
        data = (server.folder / name).read_bytes()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        body = data if fault == "whole" else data[first : last + 1]
        self.send_response(200 if fault == "whole" else 206)
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body[:9000] if fault == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def served(world, monkeypatch):
    monkeypatch.setattr(ranges, "PAUSE", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.requests = world.folder, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda fault, name: f"http://127.0.0.1:{server.server_port}/{fault}/{name}?token=SECRET"
        server.shutdown()


@pytest.mark.parametrize("fault", ["fine", "flaky", "moved"])
@pytest.mark.parametrize("name", ["open.bw", "peaks.bb"])
def test_a_url_gives_the_files_result(ok, world, served, fault, name):
    rows = sorted((contig, at - 99, at + 99, "p\t5") for contig, at in world.sites)
    pybigtools.open(str(world.folder / "peaks.bb"), "w").write({c: len(s) for c, s in world.genome.items()}, iter(rows))
    scan = (
        "crmscan",
        "genome",
        world.fasta,
        "--region",
        "chr10:1-9000",
        "--format",
        "bedGraph",
        "--threads",
        1,
        "--track",
    )
    remote = ok(*scan, f"atac={served(fault, name)}")
    assert remote.out == ok(*scan, f"atac={world.folder / name}").out and "SECRET" not in remote.err


@pytest.mark.parametrize(
    ("fault", "name", "words"),
    [
        ("missing", "open.bw", "404"),
        ("whole", "open.bw", "byte ranges"),
        ("cut", "open.bw", "cut short"),
        ("dead", "open.bw", "4 attempts"),
        ("fine", "crms.bed", "only bigWig and bigBed"),
    ],
)
def test_a_failing_server_is_an_error(cli, world, served, fault, name, words):
    result = cli("crmscan", "genome", world.fasta, "--track", f"atac={served(fault, name)}")
    result.refused(name, words)
    assert "SECRET" not in result.err
