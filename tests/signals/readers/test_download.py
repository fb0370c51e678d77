"""Every download here is from a server that the test starts on localhost."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pooch
import pytest

from clinbayes import signals
from clinbayes.signals.readers import download

NAME, CONTENT = "1999VAERSData.zip", b"made-up bytes"


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(self.server.content)))
            self.end_headers()
            is_truncated = len(self.server.requests) <= self.server.failure_count
            self.wfile.write(self.server.content[: 4 if is_truncated else None])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        http_server.requests, http_server.content = [], CONTENT
        http_server.failure_count = 0
        threading.Thread(target=http_server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(download, "MIRROR_URL", f"http://127.0.0.1:{http_server.server_port}/")
        monkeypatch.setattr(download, "SHA256", {NAME: hashlib.sha256(CONTENT).hexdigest()})
        monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("CLINBAYES_DATA", raising=False)
        monkeypatch.delenv("CLINBAYES_OFFLINE", raising=False)
        yield http_server
        http_server.shutdown()


def test_cached_file_is_downloaded_again_only_if_corrupt(server, monkeypatch):
    assert not signals.vaers_available()
    (path,) = signals.fetch_vaers(1999)
    assert signals.fetch_vaers([1999]) == [path]
    assert (server.requests, signals.vaers_available()) == ([f"/data/{NAME}"], True)
    path.write_bytes(b"damaged")
    assert signals.fetch_vaers(1999)[0].read_bytes() == CONTENT
    monkeypatch.setenv("CLINBAYES_OFFLINE", "1")
    assert (signals.fetch_vaers(1999), len(server.requests)) == ([path], 2)


def test_download_with_wrong_checksum_is_discarded(server):
    server.content = b"something else"
    with pytest.raises(ValueError, match="SHA256"):
        signals.fetch_vaers(1999)
    assert not signals.vaers_available()


def test_interrupted_download_is_retried(server):
    server.failure_count = 1
    assert signals.fetch_vaers(1999)[0].read_bytes() == CONTENT
    assert len(server.requests) == 2


def test_persistent_download_failure_raises_with_remedy(server, tmp_path):
    server.failure_count = 100
    with pytest.raises(OSError, match=f"{NAME} could not be downloaded.*download it yourself"):
        signals.fetch_vaers(1999)
    assert len(server.requests) == 3
    assert not any((tmp_path / "cache").iterdir())


def test_nothing_is_downloaded_when_offline(server, monkeypatch):
    monkeypatch.setenv("CLINBAYES_OFFLINE", "1")
    with pytest.raises(FileNotFoundError, match="CLINBAYES_OFFLINE"):
        signals.fetch_vaers(1999)
    assert server.requests == []


def test_data_directory_is_verified_and_never_written(server, monkeypatch, tmp_path):
    monkeypatch.setenv("CLINBAYES_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="CLINBAYES_DATA"):
        signals.fetch_vaers(1999)
    (tmp_path / NAME).write_bytes(b"a newer release")
    with pytest.raises(ValueError, match="wrong checksum"):
        signals.fetch_vaers(1999)
    assert (tmp_path / NAME).read_bytes() == b"a newer release"
    (tmp_path / NAME).write_bytes(CONTENT)
    assert (signals.fetch_vaers(1999), server.requests) == ([tmp_path / NAME], [])


def test_unavailable_year_raises(server):
    with pytest.raises(ValueError, match="not 2021"):
        signals.fetch_vaers([1999, 2021])
    assert server.requests == []
