"""The base of every group of parameters."""

from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """Field docstrings become the reference page, so they are written for users."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _accept_any_case(cls, given: Any) -> Any:
        """A choice such as `FLICM` means `flicm`, and an empty section means its defaults."""
        if given is None:
            return {}
        if not isinstance(given, dict):
            return given
        return {key: cls._as_choice(key, value) for key, value in given.items()}

    @classmethod
    def _as_choice(cls, key: str, value: Any) -> Any:
        if key not in cls.model_fields or not isinstance(value, str):
            return value
        annotation = cls.model_fields[key].annotation
        choices = [
            choice
            for option in (annotation, *get_args(annotation))
            if get_origin(option) is Literal
            for choice in get_args(option)
        ]
        return value.strip().lower() if value.strip().lower() in choices else value
