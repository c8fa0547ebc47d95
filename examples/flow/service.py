"""A shop's back office, for flow.yaml. It prints its port, and then each request.

The customer "overdrawn" has a payment declined until POST /deposits.
"""

import itertools
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

ids = itertools.count(1)
overdrawn = {"overdrawn"}
# Waybill repeats a request after a crash, with the same Idempotency-Key.
done = {}


class Shop(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        print(self.headers["x-waybill-event-type"], self.command, self.path, text, flush=True)
        request = json.loads(text)
        key = self.headers["Idempotency-Key"]
        if self.path == "/deposits":
            overdrawn.discard(request["customer"])
            self.answer({})
        elif self.path == "/payments" and request["customer"] in overdrawn:
            self.answer({"approved": False})
        else:
            if key not in done:
                done[key] = {"id": next(ids), "approved": True}
            self.answer(done[key])

    do_PUT = do_POST

    def answer(self, value):
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Shop)
    print(server.server_port, flush=True)
    server.serve_forever()
