"""Takes one chunked upload on loopback, at a limited rate: PORT MEGABYTES_PER_SECOND."""

import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # or curl waits a second for "100 Continue"

    def do_PUT(self) -> None:
        while size := int(self.rfile.readline(), 16):
            self.rfile.read(size + 2)
            time.sleep(size / 1e6 / float(sys.argv[2]))
        self.rfile.readline()
        self.send_response_only(204)
        self.end_headers()


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
        print("ready", flush=True)
        server.serve_forever()
