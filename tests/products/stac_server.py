"""A STAC API on 127.0.0.1 that pages a folder's `items.json` two at a time, and serves its files.

The first part of the path picks its manner: `api` is sound, `get` refuses POST, `flaky` fails
every other request, and on the second page `down` fails, `cut` stops short and `loop` repeats.
"""

import itertools
import json
import sys
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.io.serve import Handler

requests = itertools.count()


class Api(Handler):
    def do_GET(self):
        address = urlsplit(self.path)
        _, manner, rest = f"{address.path}/".split("/", 2)
        root, rest = f"http://{self.headers['Host']}/{manner}", rest.strip("/")
        if manner == "paid" and self.headers["x-amz-request-payer"] != "requester":
            return self.send_error(403)
        if manner in ("files", "paid", "busy"):
            return super().do_GET()
        if manner == "flaky" and next(requests) % 2 == 0:
            return self.send_error(503)
        if rest == "search" or rest.endswith("/items"):
            return self.search(manner, f"{root}/{rest}", dict(parse_qsl(address.query)))
        links = [{"rel": "root", "href": root}]
        if rest == "":
            links += [{"rel": "search", "href": f"{root}/search"}]
        elif rest == "collections/sentinel-2-l2a":
            links += [{"rel": "items", "href": f"{root}/{rest}/items"}]
        else:
            return self.send_error(404)
        kind = "Collection" if rest else "Catalog"
        self.answer({"type": kind, "stac_version": "1.0.0", "id": rest[12:], "links": links})

    do_HEAD = do_GET

    def do_POST(self):
        manner = self.path.split("/")[1]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if manner == "get":
            return self.send_error(405)
        query = {k: ",".join(map(str, v)) if isinstance(v, list) else v for k, v in body.items()}
        self.search(manner, f"http://{self.headers['Host']}{self.path}", query)

    def search(self, manner, url, query):
        with Path(sys.argv[1], "queries").open("a") as log:
            print(json.dumps(query), file=log)
        first, last = query.get("datetime", "../..").replace("/..", "/9").split("/")
        items = [
            item
            for item in json.loads(Path(sys.argv[1], "items.json").read_text())
            if query.get("collections", item["collection"]) == item["collection"]
            and first <= item["properties"]["datetime"] <= last
        ]
        start = int(query.get("start", 0))
        if start and manner == "down":
            return self.send_error(502)
        start *= manner != "loop"
        after = query | {"start": start + 2}
        link = {"rel": "next", "href": f"{url}?{urlencode(after)}"}
        if self.command == "POST":
            link = {"rel": "next", "href": url, "method": "POST", "body": after}
        page = {
            "type": "FeatureCollection",
            "features": items[start : start + 2],
            "links": [link] * (start + 2 < len(items)),
            "numberMatched": 10**6 if manner == "huge" else len(items),
        }
        self.answer(page, is_cut=bool(start) and manner == "cut")

    def answer(self, document, is_cut=False):
        content = json.dumps(document).encode()[: 300 if is_cut else None]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Api)
    print(server.server_port, flush=True)
    server.serve_forever()
