"""Which scenes become one: a day's granules, or the dates of a month or a year."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain

from fuzzyseg.commands.reprocess.scenes import Scene
from fuzzyseg.commands.reprocess.split_classes import Footprint, footprint_of
from fuzzyseg.errors import InputError
from fuzzyseg.io.locations import Unreachable
from fuzzyseg.io.products import Acquisition
from fuzzyseg.io.products.area import boxes_meet
from fuzzyseg.io.products.images import open_layer_image
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.input import InputParams

PERIOD_TITLES = {"month": "%Y-%m", "year": "%Y"}
GAP = 0.01
"""Degrees, about a kilometre. Granules that were clipped may not quite touch."""


def grouped(scenes: Sequence[Scene], by: str, params: InputParams) -> list[Scene]:
    """A group stands where its first member did. Scenes without a day stay alone."""
    days, is_period = Counter(scene.date for scene in scenes), by in PERIOD_TITLES
    titles: dict[int, str] = {}
    of_products: dict[int, Acquisition] = {}
    for at, scene in enumerate(scenes):
        if is_period or (by == "day" and scene.date and days[scene.date] > 1):
            products = _products(scene, params)
            if products is not None and (title := _title(scene, products, by)):
                titles[at] = title
                of_products |= {at: products[0]} if products else {}
    # A plain image cannot join products, whose bands and units it may not have.
    taken = {titles[at] for at in of_products}
    titles = {at: title for at, title in titles.items() if at in of_products or title not in taken}
    # With an area, the user has said what belongs together.
    if not (params.area or params.mask or params.bbox or params.bounds):
        titles = _by_site(titles, {at: of_products.get(at, scenes[at]) for at in titles}, params)
    groups: dict[str | int, list[Scene]] = defaultdict(list)
    for at, scene in enumerate(scenes):
        groups[titles.get(at, at)].append(scene)
    return [
        Scene(members[0].root, title, members=tuple(members), is_period=is_period)
        if isinstance(title, str) and (is_period or members[1:])
        else members[0]
        for title, members in groups.items()
    ]


def _by_site(
    titles: Mapping[int, str], members: Mapping[int, Acquisition | Scene], params: InputParams
) -> dict[int, str]:
    """Sites that lie apart get titles of their own, since no one projection may suit them."""
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for at, each in members.items():
        groups[titles[at]][at] = each.stem if isinstance(each, Scene) else each.place or each.name
    footprints: dict[str, Footprint | None] = {}
    renamed = dict(titles)
    for title, places in groups.items():
        if len(set(places.values())) == 1:
            continue
        for at, place in places.items():
            footprints[place] = footprints.get(place) or _footprint(members[at], params)
        sites = _touching({place: box for place in places.values() if (box := footprints[place])})
        for at, place in places.items() if sites[1:] else ():
            site = next((site for site in sites if place in site), [place])
            renamed[at] = f"{title} {min(site)}"
    return renamed


def _footprint(member: Acquisition | Scene, params: InputParams) -> Footprint | None:
    """From the first header that can be read. A quality layer is the least to unpack for it."""
    if isinstance(member, Scene):
        as_stored = params.model_copy(update={"detect_fill": False, "balance": "never"})
        openers: list[Callable[[], Mosaic]] = [partial(member.open, as_stored)]
    else:
        keys = sorted(member.layers, key=member.product.quality_key.__ne__)
        openers = [partial(open_layer_image, member.layers[key].file) for key in keys]
    for open_image in openers:
        try:
            return footprint_of(open_image().grid, is_dated=False)
        except Unreachable:
            raise
        except InputError:
            continue
    return None


def _touching(footprints: Mapping[str, Footprint]) -> list[list[str]]:
    """The names of each set of footprints that hang together."""
    sites: list[list[str]] = []
    for name, (west, south, east, north) in footprints.items():
        around = west - GAP, south - GAP, east + GAP, north + GAP
        met = [site for site in sites if any(boxes_meet(around, footprints[at]) for at in site)]
        sites = [*(site for site in sites if site not in met), [name, *chain(*met)]]
    return sites


def _products(scene: Scene, params: InputParams) -> list[Acquisition] | None:
    """None for a broken one, which then fails alone."""
    try:
        return scene.products(params)
    except Unreachable:
        raise
    except InputError:
        return None


def _title(scene: Scene, products: Sequence[Acquisition], by: str) -> str | None:
    """The name of its group, unless it would belong to several."""
    days = {each.date for each in products} or {scene.date}
    if by == "day":
        titles = {f"{each.date} {each.product.title}" for each in products}
    else:
        titles = {f"{day:{PERIOD_TITLES[by]}}" for day in days if day}
    return titles.pop() if len(titles) == 1 and all(days) else None
