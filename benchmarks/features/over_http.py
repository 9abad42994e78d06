"""Inputs behind 50 ms of latency, beside reading the same pixels with rasterio."""

from benchmarks.features import PYTHON, Case
from benchmarks.remote import jobs, serve

READ = "import rasterio; rasterio.open({!r}).read(window={})"
READ_SEARCH = """
import json, os, rasterio, urllib.request
from concurrent.futures import ThreadPoolExecutor
os.environ["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
url = {!r}
items = json.load(urllib.request.urlopen(url))["features"]
links = [asset["href"] for item in items for asset in item["assets"].values()]
read = lambda link: rasterio.open(urllib.parse.urljoin(url, link)).read().size
list(ThreadPoolExecutor(8).map(read, links))
"""


def cases(folder, scenes, is_large):
    with serve(folder) as (address, _):
        for job in jobs(folder, is_large):
            url, params = f"{address}/{job.path}", {"segment": {"classes": job.classes}}
            peer, window = "rasterio, only reading", None
            if job.crop:
                params["input"] = {"crop": list(job.crop)}
                window = f"rasterio.windows.Window{job.crop}"
            script = READ.format(url, window)
            if job.path.endswith(".json"):
                peer, script = f"{peer}, on 8 threads", READ_SEARCH.format(url)
            yield Case(f"Over HTTP: {job.name}", peer, [*PYTHON, script], url, params)
