"""Documents that list other files, here or on a server, and where their links lead."""

import os
import re
from collections.abc import Sequence
from urllib.parse import unquote, urljoin, urlsplit

from segeval.errors import InputError
from segeval.formats.gdal.access import open_bytes
from segeval.formats.gdal.library import http_request, is_http, vsi_name
from segeval.paths import is_remote, shown, without_query


def start_of(location: str, size: int) -> tuple[bytes, bool]:
    """At least its first bytes, and whether those are all. It may turn out to be a huge raster."""
    if not is_http(location):
        with open_bytes(vsi_name(location)) as file:
            return (start := file.read(size)), len(start) < size
    answer = http_request(location, [f"Range: bytes=0-{size - 1}", "Accept-Encoding: identity"])
    if answer.error:
        raise OSError(answer.error)
    return answer.body, not answer.is_part or len(answer.body) < size


def whole_of(location: str, headers: Sequence[str] = (), posted: str | None = None) -> bytes:
    """An API's answers have no size beforehand, so GDAL's files could not read them."""
    if not is_http(location):
        with open_bytes(vsi_name(location)) as file:
            return file.read()
    if (answer := http_request(location, headers, posted)).error:
        raise OSError(answer.error)
    return answer.body


def resolved(link: str, base: str, *, is_signed_alike: bool = True) -> str:
    """Where a link in the document at `base` leads.

    A relative link gets its document's query, which may be the signature of a whole folder.
    """
    if is_remote(link):
        return link.replace(" ", "%20") if is_http(link) else link
    if not is_remote(base):
        path = unquote(re.sub(r"^file://(/(?=\w:))?", "", link)) if link[:7] == "file://" else link
        return os.path.normpath(os.path.join(os.path.dirname(base), path.replace("\\", "/")))
    if urlsplit(link).scheme or link.startswith("//"):
        raise InputError(
            f"{shown(base)} is on a server, and cannot list {shown(link)}. A list on a server may "
            "name only URLs, or paths that are relative to it."
        )
    # `urljoin` knows few schemes, so it is told that all are one.
    scheme, mark, rest = base.partition("://") if "://" in base else ("", "/", base[1:])
    joined = urljoin(f"http://{rest}", link.replace(" ", "%20") if is_http(base) else link)
    joined = scheme + mark + joined.removeprefix("http://")
    query = base.removeprefix(without_query(base))
    return joined + query if is_signed_alike and "?" not in joined else joined
