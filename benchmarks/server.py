"""A web server on 127.0.0.1 that serves files by ranges, with a delay and with faults."""

import http.server
import re
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

# Faults other than a status: the connection ends before the answer, or half way through its body.
DROPPED, CUT_SHORT = "dropped", "cut short"


class Logged(NamedTuple):
    method: str
    path: str
    start: int
    sent: int


class _Ranges(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def setup(self):
        super().setup()
        with self.server.lock:
            self.server.connections += 1
        self.server.wait()  # a new connection takes a round trip too

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        server = self.server
        self.posted = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with server.lock:
            server.requests += 1
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
            number, body = server.requests, server.content(self)
            fault = server.fault(number, self)
        server.wait()
        with server.lock:
            server.in_flight -= 1
        self.close_connection = fault in (DROPPED, CUT_SHORT)
        if fault != DROPPED:
            status = fault if isinstance(fault, int) else 200 if body else 404
            self._answer(status, body, server.headers(number), is_cut=fault == CUT_SHORT)

    do_HEAD = do_POST = do_GET

    def _answer(self, status, body, headers, *, is_cut):
        span = status == 200 and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, end = (int(span[1]), min(int(span[2]) + 1, len(body))) if span else (0, len(body))
        part = body[start:end] if status == 200 else b""
        self.send_response(206 if span else status)
        usual = {"Content-Length": len(part), "ETag": _etag(body), "Accept-Ranges": "bytes"}
        if span:
            usual["Content-Range"] = f"bytes {start}-{end - 1}/{len(body)}"
        for name, value in (usual | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        part = b"" if self.command == "HEAD" else part[: len(part) // 2] if is_cut else part
        self.server.log.append(Logged(self.command, self.path, start, len(part)))
        self.wfile.write(part)

    def log_message(self, *_):
        pass


def _etag(body):
    return f'"{hash(body)}"'


class Server(http.server.ThreadingHTTPServer):
    """`content` gives a request's file. `fault` and `headers` also take the request's number."""

    request_queue_size, block_on_close = 256, False

    def __init__(self, content, delay=0.0, fault=None):
        super().__init__(("127.0.0.1", 0), _Ranges)
        self.content, self.delay = content, delay
        self.fault, self.headers = fault or (lambda number, request: None), lambda number: {}
        self.lock, self.log = threading.Lock(), []
        self.requests = self.connections = self.in_flight = self.most_in_flight = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}"

    def wait(self):
        if self.delay:
            time.sleep(self.delay)


def files_in(folder):
    """The content of a server that has these files, and lists none."""

    @cache
    def read(name):
        file = Path(folder, name)
        return file.read_bytes() if file.is_file() else b""

    return lambda request: read(unquote(request.path.partition("?")[0]).lstrip("/"))


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
