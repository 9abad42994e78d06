"""Cross-validating the examples, and finding the doubtful ones and the ground that has none."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.metrics import euclidean_distances

from fuzzyseg.examples.examples import Examples
from fuzzyseg.examples.regression import DescribedExamples, Tuning, ranks
from fuzzyseg.fitting.described import DescribedSample
from fuzzyseg.preprocess.classifier import Classifier
from fuzzyseg.review import ClassReview, Review, Suspect

FOLDS = 5
MOST_SUSPECTS = 20
MOST_PLACES = 200
DOUBTFUL = 0.15
"""An example is suspect if, held out, its class is less probable than this and another over ½."""
UNLIKE = 2.0
"""Ground is like no example beyond this multiple of the usual gap between two examples."""


def review(
    tuning: Tuning,
    examples: DescribedExamples,
    shifts: np.ndarray,
    classifier: Classifier,
    sample: DescribedSample,
    given: Examples,
    names: Sequence[str],
) -> Review:
    """`given` has the pixels of the described `examples`, and `shifts` adjusts for the shares."""
    held_out, tested = cross_validate(tuning, examples), examples.testable
    predicted = (held_out * np.exp(shifts)).argmax(axis=1)
    classes = []
    for k, name in enumerate(names):
        own = examples.classes == k
        guesses = predicted[own & tested]
        mistakes = guesses[guesses != k]
        classes.append(
            ClassReview(
                name=name,
                examples=examples.group_counts[k],
                pixels=np.count_nonzero(own),
                accuracy=_share(guesses == k),
                mistaken_for=names[int(np.bincount(mistakes).argmax())] if len(mistakes) else None,
            )
        )
    strangeness = classifier.strangeness(sample.values)
    unlike = np.flatnonzero(strangeness > _unlike_beyond(classifier, examples, sample))
    shown = np.random.default_rng(0).permutation(unlike)[:MOST_PLACES]
    return Review(
        accuracy=_share((predicted == examples.classes)[tested]),
        classes=classes,
        off_scene=given.off_scene,
        on_nodata=given.on_nodata,
        suspects=_suspects(held_out, examples, given, names)[:MOST_SUSPECTS],
        unlike_share=round(len(unlike) / len(strangeness), 4),
        unlike=sample.pixels[shown].tolist(),
    )


def cross_validate(tuning: Tuning, examples: DescribedExamples) -> np.ndarray:
    """(pixel, class) probabilities by fits without each pixel's group. 0 where it is its class's
    only one."""
    groups, first, group = np.unique(examples.groups, return_index=True, return_inverse=True)
    # Each class's groups take turns, so that every fit has every class.
    shuffled = np.random.default_rng(0).permutation(len(groups))
    classes, folds = examples.classes[first][shuffled], np.empty(len(groups), int)
    folds[shuffled] = (ranks(classes) + classes) % FOLDS
    folds = np.where(examples.testable, folds[group], -1)
    found = np.zeros((len(folds), tuning.classes))
    for fold in np.unique(folds[folds >= 0]):
        classifier = tuning.fit(examples.take(folds != fold))
        found[folds == fold] = classifier.probabilities(examples.values[folds == fold])
    return found


def notes_on(given: Examples, names: Sequence[str]) -> Iterator[str]:
    """What was left out. `names` are those of the classes that were learnt."""
    places = {"off the scene": given.off_scene, "on nodata": given.on_nodata}
    for place, count in places.items():
        if count:
            some = "1 example lies" if count == 1 else f"{count} examples lie"
            yield f"{some} {place}, and {'is' if count == 1 else 'are'} left out."
    if lost := [name for name in given.names if name not in names]:
        yield f"The map lacks these classes, as no example of them is left: {', '.join(lost)}."


def _share(flags: np.ndarray) -> float | None:
    return round(float(flags.mean()), 4) if len(flags) else None


def _suspects(
    held_out: np.ndarray,
    examples: DescribedExamples,
    given: Examples,
    names: Sequence[str],
) -> list[Suspect]:
    _, first, group = np.unique(examples.groups, return_index=True, return_inverse=True)
    means = np.transpose([np.bincount(group, column) / np.bincount(group) for column in held_out.T])
    own = means[np.arange(len(first)), examples.classes[first]]
    doubtful = np.flatnonzero((own < DOUBTFUL) & (means.max(axis=1) > 0.5))
    found = []
    for at in doubtful[np.argsort(own[doubtful], kind="stable")]:
        members = given.pixels[group == at]
        middle = members[len(members) // 2]
        source, kind = given.sources[middle["source"]]
        is_numbered = kind != "region" and middle["example"] > 0
        label = f"{kind} {middle['example']}" if is_numbered else "a region"
        found.append(
            Suspect(
                example=f"{label} of {source}" if source else label,
                given=names[examples.classes[first[at]]],
                looks_like=names[means[at].argmax()],
                pixel=middle["pixel"].tolist(),
            )
        )
    return found


def _unlike_beyond(
    classifier: Classifier, examples: DescribedExamples, sample: DescribedSample
) -> float:
    few = examples.spread_out(len(classifier.landmarks))
    looks = classifier.descriptors.looks
    gaps = euclidean_distances(looks(few.values))
    is_peer = (few.groups[:, None] != few.groups) & (few.classes[:, None] == few.classes)
    nearest = np.where(is_peer, gaps, np.inf).min(axis=1)
    usual = np.quantile(nearest[np.isfinite(nearest)], 0.75) if is_peer.any() else 0
    spread = np.linalg.norm(looks(sample.values).std(axis=0))
    return UNLIKE * max(float(usual), float(spread) / 4)
