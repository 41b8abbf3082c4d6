"""Grafana's two health routes, as its HTTP API documents them. Run it with Grafana's variables.

/api/health passes whatever the data source does. NO_PLUGIN makes it a Grafana that has lost its
Prometheus plugin.
"""

import json
import os
import re
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

PROVISIONED = Path(os.environ["HOTLAP_MONITORING"], "grafana/provisioning/datasources")
UID = re.search(r"uid: (\S+)", (PROVISIONED / "prometheus.yml").read_text())[1]


def answer(path):
    if path == "/api/health":
        return 200, {"database": "ok"}
    if path != f"/api/datasources/uid/{UID}/health":
        return 404, {"message": "Not found"}
    if os.getenv("NO_PLUGIN"):
        return 404, {"message": "Plugin not registered"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        opener.open(f"{os.environ['HOTLAP_PROMETHEUS_URL']}/api/v1/query?query=1", timeout=5)
    except OSError as error:
        return 400, {"status": "ERROR", "message": str(error)}
    return 200, {"status": "OK"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = answer(self.path)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


HTTPServer(("127.0.0.1", int(os.environ["GF_SERVER_HTTP_PORT"])), Handler).serve_forever()
