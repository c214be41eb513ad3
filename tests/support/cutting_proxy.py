"""A proxy on loopback that cuts some of a server's answers off in mid-body."""

import http.client
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def cutting_proxy(address, should_cut):
    """Yields its own address. `should_cut` is asked with the path of each download."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            upstream = http.client.HTTPConnection(address.removeprefix("http://"))
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            upstream.request(self.command, self.path, self.rfile.read(int(headers.get("Content-Length", 0))), headers)
            body = (answer := upstream.getresponse()).read()
            upstream.close()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name not in ("Transfer-Encoding", "Content-Length") or self.command == "HEAD":
                    self.send_header(name, value)
            if self.command != "HEAD":
                self.send_header("Content-Length", len(body))
            self.end_headers()
            is_download = self.command == "GET" and "?" not in self.path and answer.status < 300 and len(body) > 1
            self.close_connection = is_download and should_cut(self.path)
            self.wfile.write(body[: len(body) // 2] if self.close_connection else body)

        do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = relay
        disable_nagle_algorithm = True

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
