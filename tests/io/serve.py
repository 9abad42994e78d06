"""Serves a folder on 127.0.0.1, apart from the tests because GDAL can hold the GIL as it waits.

Under /plain/ there are no range requests. Under /flaky/ every other request fails, and under
/busy/ all do. Each request is noted in the folder's requests.log.
"""

import itertools
import sys
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

requests = itertools.count()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, manner, name = unquote(urlsplit(self.path).path).split("/", 2)
        file = Path(sys.argv[1], name)
        with Path(sys.argv[1], "requests.log").open("a") as log:
            log.write(f"{self.command} {name} {self.headers['Range']}\n")
        if not file.is_file():
            return self.send_error(404)
        if manner == "busy" or (manner == "flaky" and next(requests) % 2 == 0):
            return self.send_error(503)
        content = file.read_bytes()
        span = None if manner == "plain" else self.headers["Range"]
        self.send_response(206 if span else 200)
        self.send_header("ETag", f'"{zlib.crc32(content)}"')
        if span:
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            size, content = len(content), content[first : last + 1]
            self.send_header("Content-Range", f"bytes {first}-{first + len(content) - 1}/{size}")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_HEAD(self):
        """Like S3, where a signature is for one method."""
        return self.send_error(403) if "Signature=" in self.path else self.do_GET()


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
