"""slow_server.py PORT

Answers each line at the time that the line names, on the monotonic clock.
"""

import socketserver
import sys
import time


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        for line in self.rfile:
            time.sleep(max(0, float(line) - time.monotonic()))
            self.wfile.write(b"\n")


if __name__ == "__main__":
    with socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
        print("ready", flush=True)
        server.serve_forever()
