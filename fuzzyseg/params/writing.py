"""Parameters as the text of a `params.yaml`."""

import json
from collections.abc import Iterator

from fuzzyseg.params import Params
from fuzzyseg.redaction import redact


def yaml_lines(params: Params) -> Iterator[tuple[str, bool]]:
    """The lines of a `params.yaml`, and whether each departs from the default."""
    defaults = Params().model_dump(mode="json")
    for name, section in params.model_dump(mode="json").items():
        if not isinstance(section, dict):
            yield f"{name}: {section}", section != defaults[name]
            continue
        yield f"{name}:", False
        for key, value in section.items():
            text = json.dumps(
                redact(value) if isinstance(value, str) else value, ensure_ascii=False
            )
            yield f"  {key}: {text}", value != defaults[name][key]


def params_yaml(params: Params) -> str:
    return "".join(f"{line}\n" for line, _ in yaml_lines(params))
