"""How time and memory change with the mosaic, the workers and a cold start."""

import tempfile

from benchmarks.files import CLASSES, run_cost, scene
from benchmarks.measure import FUZZYSEG, command_cost


def rows(folder):
    def run(side, *options, **keywords):
        return run_cost(scene(folder, side), folder / "scaling", *options, **keywords)

    def row(name, cost, note=""):
        return {"Run": name, "Seconds": cost.seconds, "Peak MB": cost.megabytes, "Note": note}

    known = ("--classes", CLASSES)
    yield row("`--help`", command_cost([*FUZZYSEG, "--help"]))
    with tempfile.TemporaryDirectory() as nothing_cached:
        yield row(
            "512², the first run ever",
            run(512, *known, repeats=1, NUMBA_CACHE_DIR=nothing_cached)[0],
        )
    yield row("512²", run(512, *known)[0])
    yield row("512², `--classes auto`", run(512)[0])
    small, (middle, stages), large = (
        run(4096, *known)[0],
        run(8192, *known),
        run(16384, *known, repeats=2)[0],
    )
    yield row("4096²", small)
    yield row("8192²", middle, f"the report takes {stages['report']:.2f} s")
    time, memory = (more / less for more, less in zip(large, small, strict=True))
    yield row("16384²", large, f"{time:.1f}× the time and {memory:.2f}× the memory of 4096²")
    turns = [[run(8192, *known, "--workers", n, repeats=1) for n in (1, 2)] for _ in range(5)]
    one, two = (min(timings["segment"] for _, timings in runs) for runs in zip(*turns, strict=True))
    alone = min(cost for (cost, _), _ in turns)
    yield row("8192², one worker", alone, f"two label tiles {one / two:.2f}× as fast")
