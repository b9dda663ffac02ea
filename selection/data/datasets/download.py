"""A benchmark's files, fetched into the user's cache once and checked."""

import hashlib
import os
import sys
from pathlib import Path

import platformdirs
import requests
from tqdm import tqdm

from edge_ids.errors import EdgeIdsError
from selection.data.datasets.benchmark import Benchmark, Download
from selection.data.tables.files import find_parts

MIRROR_VARIABLE = "EDGE_IDS_DATA_MIRROR"
MAX_DOWNLOAD_BYTES = 2 << 30
_TIMEOUT_SECONDS = 20


def download(name: str, benchmark: Benchmark) -> list[Path]:
    """The benchmark's files in the cache. Those that are missing, or fail their checksum, are fetched."""
    if not benchmark.downloads:
        raise EdgeIdsError(
            f"{name} is not downloaded for you: name its files with --data ({benchmark.home_page})."
        )
    folder = platformdirs.user_cache_path("edge-ids") / name
    missing = [file for file in benchmark.downloads if not _is_whole(folder / file.file_name, file)]
    print(f"{benchmark.credit}\nTerms: {benchmark.terms} {benchmark.home_page}", file=sys.stderr)
    for position, file in enumerate(missing):
        mirror = os.environ.get(MIRROR_VARIABLE)
        url = f"{mirror.rstrip('/')}/{file.file_name}" if mirror else file.url
        print(f"Downloading {url} into {folder}", file=sys.stderr)
        if failure := _fetch(url, file, folder / file.file_name):
            wanted = "".join(f"\n  {file.url}" for file in missing[position:])
            raise EdgeIdsError(
                f"{file.file_name} could not be downloaded ({failure}); put these files in {folder}, "
                f"or get {benchmark.title} from {benchmark.home_page} and name it with --data:{wanted}"
            )
    return [folder / file.file_name for file in benchmark.downloads]


def _fetch(url: str, file: Download, path: Path) -> str | None:
    """Why it failed, if it did. The file gets its name only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response, draft.open("wb") as out:
            if not response.ok:
                return f"the server answered {response.status_code}"
            size = int(response.headers.get("Content-Length", 0)) or None
            with tqdm(desc=file.file_name, total=size, unit="B", unit_scale=True, mininterval=1) as progress:
                for chunk in response.iter_content(1 << 16):
                    progress.update(out.write(chunk))
                    if max(size or 0, out.tell()) > MAX_DOWNLOAD_BYTES:
                        return f"it is over the limit of {MAX_DOWNLOAD_BYTES >> 30} GB"
        if not _is_whole(draft, file):
            return "its checksum is wrong"
        draft.replace(path)
    except requests.RequestException as error:
        return f"the connection failed: {type(error).__name__}"
    finally:
        draft.unlink(missing_ok=True)
    return None


def _is_whole(path: Path, file: Download) -> bool:
    if not path.is_file():
        return False
    kind, expected = file.checksum.split(":")
    header = b"blob %d\0" % path.stat().st_size
    digest = hashlib.sha1(header) if kind == "git-blob" else hashlib.sha256()
    try:
        with find_parts([path])[0].open() if kind == "member-sha256" else path.open("rb") as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
    except EdgeIdsError:
        return False
    return digest.hexdigest() == expected
