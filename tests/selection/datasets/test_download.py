"""Downloads, from a server on loopback only."""

import dataclasses
import functools
import gzip
import hashlib
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edge_ids.errors import EdgeIdsError
from selection.data.datasets import download as downloading
from selection.data.datasets.benchmark import Download
from selection.data.datasets.download import MIRROR_VARIABLE, download
from selection.data.datasets.nsl_kdd import NSL_KDD

CONTENT = b"hello\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()
BLOB = "ce013625030ba8dba906f756967f9e9ca394464a"  # as `git hash-object` gives it


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The folder that is served. Its address stands in for every file's own."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv(MIRROR_VARIABLE, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (folder / "a.txt").write_bytes(CONTENT)
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("a.csv", CONTENT)
    yield folder
    server.shutdown()
    server.server_close()


def fetch(name, checksum):
    return download("small", dataclasses.replace(NSL_KDD, downloads=[Download(f"home/{name}", checksum)]))


@pytest.mark.parametrize(
    ("name", "checksum"),
    [
        ("a.txt", f"sha256:{SHA256}"),
        ("a.txt", f"git-blob:{BLOB}"),
        ("a.zip", f"member-sha256:{SHA256}"),
    ],
)
def test_terms_are_shown_and_a_file_is_fetched_once(mirror, capsys, name, checksum):
    served = (mirror / name).read_bytes()
    [path] = fetch(name, checksum)
    assert path.read_bytes() == served
    assert NSL_KDD.terms in capsys.readouterr().err
    path.write_bytes(b"spoilt")
    assert fetch(name, checksum)[0].read_bytes() == served
    (mirror / name).unlink()
    assert fetch(name, checksum) == [path]


@pytest.mark.parametrize(
    ("name", "checksum", "cause"),
    [
        ("a.txt", f"sha256:{BLOB}", "checksum is wrong"),
        ("a.zip", f"member-sha256:{BLOB}", "checksum is wrong"),
        ("page.zip", "member-sha256:00", "checksum is wrong"),
        ("gone.txt", "sha256:00", "answered 404"),
        ("long.txt", "sha256:00", "over the limit"),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_put_where(mirror, monkeypatch, name, checksum, cause):
    monkeypatch.setattr(downloading, "MAX_DOWNLOAD_BYTES", 1000)
    (mirror / "page.zip").write_text("<html>Sign in</html>")
    (mirror / "long.txt").write_bytes(bytes(2000))
    cache = mirror.parent / "cache" / "edge-ids" / "small"
    with pytest.raises(EdgeIdsError, match=f"(?s){cause}.*{cache}.*home/{name}"):
        fetch(name, checksum)
    assert not list(cache.iterdir())


def test_a_broken_connection_names_every_missing_file(mirror, monkeypatch):
    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", lambda self: None)
    with pytest.raises(EdgeIdsError, match=r"(?s)connection failed.*/KDDTrain\+\.txt\n.*/KDDTest\+\.txt"):
        download("nsl-kdd", NSL_KDD)


def test_select_downloads_and_goes_on(mirror, cli, data):
    for file in NSL_KDD.downloads:
        packed = data / "datasets" / "nsl-kdd" / f"{file.file_name}.gz"
        (mirror / file.file_name).write_bytes(gzip.decompress(packed.read_bytes()))
    quick = "--features all --classifier tree --evaluations 30 --search-rows 500 --protocol official --json"
    result = cli("select", "--dataset", "nsl-kdd", *quick.split(), "--out", mirror / "m.onnx")
    assert '"rows": 148517' in result.stdout
    assert '"rows": 22544' in result.stdout
