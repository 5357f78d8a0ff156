import socket
import struct
from http import HTTPStatus

import pytest
import requests

from gpuvet.base.errors import BadInput
from gpuvet.base.status_server import NOT_FOUND, TEXT, serve_pages
from gpuvet_canary.engines.process import free_port

PAGES = {"/short": (HTTPStatus.OK, TEXT, b"ok\n"), "/long": (HTTPStatus.OK, TEXT, [b"one\n", b"two\n"])}


@pytest.fixture(scope="module")
def port():
    port = free_port()
    serve_pages(lambda path: PAGES.get(path, NOT_FOUND), "127.0.0.1", port, "--host")
    return port


def get(port, path, **headers):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{port}{path}", headers=headers, timeout=30)


def test_a_page_is_found_by_its_path_without_the_query(port):
    assert get(port, "/short?verbose").text == "ok\n"
    assert get(port, "/other").status_code == 404


@pytest.mark.parametrize(("accepted", "encoding"), [("gzip, br", "gzip"), ("identity", None)])
def test_a_long_page_is_compressed_for_a_client_that_allows_it(port, accepted, encoding):
    reply = get(port, "/long", **{"Accept-Encoding": accepted})
    assert (reply.headers.get("Content-Encoding"), reply.text) == (encoding, "one\ntwo\n")


def test_head_gives_the_length_and_no_body(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"HEAD /short HTTP/1.0\r\n\r\n")
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.0 200 OK")
    assert b"Content-Length: 3" in head
    assert body == b""


@pytest.mark.parametrize("sent", [b"", b"GET /sh", b"GET /short HTTP/1.0\r\n\r\n"])
def test_a_prober_that_hangs_up_leaves_no_trace(port, sent, capsys):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.sendall(sent)
    assert get(port, "/short").ok
    assert capsys.readouterr().err == ""


def test_a_port_in_use_is_bad_input_that_names_the_options(port):
    with pytest.raises(BadInput, match=rf"listen on 127.0.0.1:{port}: .*in use; give another --address or"):
        serve_pages(PAGES.get, "127.0.0.1", port, "--address")
