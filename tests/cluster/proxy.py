"""Stands between a job and a store, to count its requests, delay them, or answer them as the real service would."""

import http.client
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@dataclass
class Request:
    method: str
    url: str
    headers: dict
    answered_bytes: int = 0
    company: int = 0
    """How many others were under way when it came."""


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, upstream, refuse, delay):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream, self.refuse, self.delay = upstream, refuse, delay
        self.requests, self.under_way = [], set()

    def handle_error(self, *arguments):
        if not isinstance(sys.exception(), ConnectionError):  # a killed client
            super().handle_error(*arguments)

    def about(self, text):
        return [request for request in self.requests if text in request.url]


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, unquote(self.path), dict(self.headers), company=len(proxy.under_way))
        proxy.requests.append(request)
        proxy.under_way.add(self)
        time.sleep(proxy.delay)
        if refusal := proxy.refuse(request):
            status, code = refusal
            answer = f"<Error><Code>{code}</Code></Error>".encode() * (self.command != "HEAD")
            headers = {"Content-Length": len(answer)}
        else:
            upstream = http.client.HTTPConnection("127.0.0.1", proxy.upstream)
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            status, answer = response.status, response.read()
            headers = {"Content-Length": len(answer)} | dict(response.getheaders())
            upstream.close()
        request.answered_bytes = len(answer)
        proxy.under_way.remove(self)
        self.send_response_only(status)
        for name, value in headers.items():
            if name not in ("Transfer-Encoding", "Connection"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(port, refuse=lambda _: None, delay=0):
    """`refuse` takes a Request, and may return a status and an error code to answer with."""
    with Proxy(port, refuse, delay) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
