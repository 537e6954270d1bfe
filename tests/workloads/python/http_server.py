"""The standard library's threaded HTTP server, whose handler waits and then computes."""

import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.02)  # line of the wait
        until = time.thread_time() + 0.15
        while time.thread_time() < until:
            sum(range(1000))  # line of the work
        self.send_response_only(204)
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print("port", server.server_port, "\ndone", flush=True)
server.serve_forever()
