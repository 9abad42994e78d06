"""Keeping passwords, signatures and private folders out of errors, log lines and records.

`InputError` and the `fuzzyseg` logger pass their text through here, so other code need not.
"""

import logging
import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import parse_qs

# A query ends before a quote, a space, or the punctuation of the sentence around it.
_REST = r"""(?:[^\s'"]*[^\s'".,:;)])?"""
_SECRET_KEY = r"[\w.-]*(?:sig|signature|token|key|secret|password|credential|auth)[\w.-]*"
# GDAL's other spelling of an address: /vsicurl?cookie=...&url=https%3A...
_GDAL_OPTIONS = re.compile(rf"(/vsi\w+)\?({_REST})")
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A user and password. `Path` turns :// into :/, and a password may hold a slash.
        r"""(\w\w://|(?:https?|ftp|s3|tcp|tls):[/\\]+)"""
        r"""(?:[^\s/:@\[]*:(?!\d+/)[^\s@]*@)?(?:[^/\s'"]*@)?""",
        r"(?<![\w.-])()[\w.-]+:[^\s@/\\]+@(?=[\w.-]+:\d)",
        # Any query of a web address. Elsewhere a ? may be part of a name or a pattern.
        rf"""((?:https?|ftp):[/\\][^\s?'"]*)\?{_REST}""",
        rf"""()\?(?:[^\s'"?]*&)?{_SECRET_KEY}={_REST}""",
        # A database's connection string.
        r"""\b((?:password|pwd|api_key|access_token)=)(?:'[^']*'|[^\s'";,]+)""",
    )
]


def redact(text: str | Path) -> str:
    """An address, or any text that quotes some, without user names, passwords and signatures."""
    text = _GDAL_OPTIONS.sub(
        lambda found: f"{found[1]}/{parse_qs(found[2]).get('url', [''])[0]}", str(text)
    )
    for secret in _SECRETS:
        text = secret.sub(r"\1", text)
    return text


def holds_secret(text: str) -> bool:
    """Whether it has a password or a token. `redact` also removes user names and any query."""
    return bool(re.search(rf"://[^/@\s]*:[^@\s]*@|[?&]{_SECRET_KEY}=", text, re.IGNORECASE))


def from_working_folder(text: str) -> str:
    """With its paths made relative, unless they share no folder with the working one."""
    here = Path.cwd()
    for steps, folder in enumerate((here, *here.parents)[:-1]):
        start = r"[/\\]".join(map(re.escape, folder.as_posix().split("/")))
        text = re.sub(rf"""(?<![^\s'"(]){start}[/\\]""", "../" * steps, text)
    return text


def redact_values(value: Any, then: Callable[[str], str] = str) -> Any:
    """A copy of nested dictionaries and lists, with every text redacted and `then` changed."""
    if isinstance(value, dict):
        return {redact_values(key, then): redact_values(each, then) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [redact_values(each, then) for each in value]
    return then(redact(value)) if isinstance(value, str | Path) else value


def redact_record(record: logging.LogRecord) -> bool:
    """A logging filter. A traceback becomes part of the message, since it quotes errors."""
    message = record.getMessage()
    if record.exc_info and record.exc_info[1]:
        message += "\n" + "".join(traceback.format_exception(record.exc_info[1])).rstrip()
    record.msg, record.args, record.exc_info = redact(message), (), None
    return True


class RedactedStream:
    """Standard error for a command, where other libraries write too."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(redact(text) if isinstance(text, str) else text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


logging.getLogger("fuzzyseg").addFilter(redact_record)
