"""A web server on 127.0.0.1 that serves one raster by ranges."""

import http.server
import re
import threading
import time
from contextlib import contextmanager


class Ranges(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server = self.server
        name = self.path.partition("?")[0]
        body = server.body if name.endswith(".tif") else b""
        body = server.side_car if name.endswith(server.side_car_suffix) else body
        with server.lock:
            server.requests += 1
            status = server.fault(server.requests, self) or (200 if body else 404)
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, end = (int(span[1]), min(int(span[2]) + 1, len(body))) if span else (0, len(body))
        part = body[start:end] if status == 200 else b""
        self.send_response(206 if span and status == 200 else status)
        self.send_header("Content-Length", str(len(part)))
        for name, value in ({"ETag": f'"{hash(body)}"'} | server.headers(server.requests)).items():
            self.send_header(name, value)
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(body)}")
        self.end_headers()
        if self.command == "GET":
            server.sent.append(len(part))
            self.wfile.write(part)

    def log_message(self, *_):
        pass


@contextmanager
def serving(path, fault=lambda number, request: None):
    """Serve one file by ranges. `fault` gives the status to fail a request with, if any."""
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server,
        open(path, "rb") as file,
    ):
        vars(server).update(
            body=file.read(), side_car=b"", fault=fault, requests=0, sent=[], lock=threading.Lock()
        )
        server.side_car_suffix, server.headers = ".aux.xml", lambda number: {}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{time.monotonic_ns()}.tif", server
        finally:
            server.shutdown()
