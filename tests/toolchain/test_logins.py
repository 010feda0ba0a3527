"""A password in an address reaches its server, and no message."""

import http.server
import os
import subprocess
import sys
import threading
from base64 import b64encode
from urllib.parse import unquote, urlsplit

import pytest

from pyjvm_torch.cli import main
from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import jars, runtimes
from pyjvm_torch.toolchain.logins import Address, hide_passwords, split_addresses

PASSWORDS = [f"Open{sign}Sesame" for sign in ("", *"/?#@:, [\\'", "@x.org/", "//")] + ["123/Sesame"]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It has no files, and notes the logins that it is given."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.logins.append(self.headers["Authorization"])
            self.send_error(served.status)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    monkeypatch.setenv("PYJVM_TORCH_CACHE", str(tmp_path / "cache"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.status = 404
        served.logins, served.host = [], f"127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def basic(password):
    return "Basic " + b64encode(f"ada:{password}".encode()).decode()


@pytest.mark.parametrize("password", PASSWORDS)
def test_a_mirrors_password_is_sent_and_never_shown(server, tmp_path, monkeypatch, capsys, password):
    monkeypatch.setenv(jars.MIRROR_VARIABLE, f"http://ada:{password}@{server.host}/m2, {tmp_path.as_uri()}")
    main(["doctor"])
    (line,) = (each for each in capsys.readouterr().out.splitlines() if each.startswith("Maven"))
    assert line.split(maxsplit=1)[1] == f"http://{server.host}/m2, {tmp_path.as_uri()}"
    with pytest.raises(SetupError, match="answered 404") as caught:
        jars.download(jars.Artifact("com.example", "demo", "1.0"), tmp_path)
    assert "Sesame" not in str(caught.value)
    assert server.logins == [basic(password)]


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ('"http://ada:Sesame@{}/m2"', f"login .* in {jars.MIRROR_VARIABLE}"),
        ("ada:Sesame@{}", "starts with https://"),
    ],
)
def test_a_refused_login_or_a_wrong_address_is_named(server, tmp_path, monkeypatch, address, said):
    server.status = 401
    monkeypatch.setenv(jars.MIRROR_VARIABLE, address.format(server.host))
    with pytest.raises(SetupError, match=said) as caught:
        jars.download(jars.Artifact("com.example", "demo", "1.0"), tmp_path)
    assert "Sesame" not in str(caught.value)


def test_a_conda_channels_password_is_sent_and_never_shown(server):
    server.status = 401
    channel = {runtimes.CHANNEL_VARIABLE: f"http://ada:Open/Sesame@{server.host}/conda"}
    command = [sys.executable, "-m", "pyjvm_torch", "runtime", "install"]
    done = subprocess.run(command, env=os.environ | channel, capture_output=True, text=True)
    assert done.returncode == 2 and f"Check the login in {runtimes.CHANNEL_VARIABLE}" in done.stderr
    assert "Sesame" not in done.stdout + done.stderr
    assert set(server.logins) == {basic("Open/Sesame")}


@pytest.mark.parametrize("host", ["nexus", "nexus:8081", "repo.example", "[::1]:80"])
@pytest.mark.parametrize("password", PASSWORDS[:-3])
def test_a_standard_parser_reads_the_escaped_address(host, password):
    parts = urlsplit(Address.parse(f"https://ada:{password}@{host}/m2").with_login)
    assert (parts.username, unquote(parts.password), parts.path) == ("ada", password, "/m2")
    assert parts.netloc.endswith(f"@{host}")


@pytest.mark.parametrize("login", ["", "ada:pw@"])
@pytest.mark.parametrize("path", ["_packaging/feed@Release/maven/v1", "libs@1.2.3"])
def test_an_at_sign_in_a_path_is_no_login(login, path):
    assert Address.parse(f"https://{login}repo.example/{path}").url == f"https://repo.example/{path}"


def test_a_list_of_addresses():
    assert split_addresses(" central,https://a:b, c@d.example google ,") == [
        "central",
        "https://a:b, c@d.example",
        "google",
    ]


@pytest.mark.parametrize(
    "said",
    [
        "Failed to parse: http://ada:Open/Sesame@proxy.example:3128",
        "Port could not be cast to integer value as 'Open'",
        "Max retries exceeded with url: /Sesame@proxy.example:3128",
        "404 for https://conda.example/t/Tok3n/main and https://repo.example/m2?access_token=Tok3n",
        "(https://Tok3n@repo.example/a,https://ada:Tok3n/1@repo.example/b)",
    ],
)
def test_what_a_tool_quotes_of_a_login_is_hidden(monkeypatch, said):
    monkeypatch.setenv("PIP_INDEX_URL", "http://ada:Open/Sesame@proxy.example:3128")
    assert not [secret for secret in ("Open", "Sesame", "Tok3n") if secret in hide_passwords(said)]
