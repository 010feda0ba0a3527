"""The repositories to ask, in order, and how to fetch a file from them."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import progress
from pyjvm_torch.toolchain.logins import Address, hide_passwords, split_addresses
from pyjvm_torch.toolchain.maven import gradle
from pyjvm_torch.toolchain.maven.settings import Login, MavenSettings, Remote

if TYPE_CHECKING:
    import requests

MIRROR_VARIABLE = "PYJVM_TORCH_MAVEN_MIRROR"
# Google's repository is asked for these only, so that it never learns the name of a private library.
GOOGLE_GROUPS = r"(androidx|android|com\.android|com\.google)(\..*)?"

_TIMEOUT_SECONDS = 60
_REFUSALS = (401, 403, 407)


class Repository(NamedTuple):
    name: str
    # Empty for Google's own, whose address only Gradle knows.
    url: str
    login: Login
    is_blocked: bool = False

    @property
    def groups(self) -> str:
        return GOOGLE_GROUPS if self.name == "google" else ".*"


def configured(extra: Sequence[str] = ()) -> list[Repository]:
    """Those in our variable, or else those of Maven's settings, Central and Google's. Then ``extra``."""
    from jgo.constants import MAVEN_CENTRAL_URL

    settings = MavenSettings()
    known = {"central": Remote("central", str(MAVEN_CENTRAL_URL)), "google": Remote("google", "")}
    own = settings.repositories()

    def named(url: str) -> Remote:
        return next((each for each in own if each.url.rstrip("/") == url.rstrip("/")), Remote("", url))

    if words := split_addresses(os.environ.get(MIRROR_VARIABLE, "")):
        chosen = [settings.mirror(known[word]) if word in known else named(word) for word in words]
    else:
        usual = [each for each in known.values() if all(each.id != other.id for other in own)]
        chosen = [settings.mirror(each) for each in (*own, *usual)]
    # A folder that the app's build names is part of the app, and no mirror has its files.
    chosen += [named(url) if _local_path(url) else settings.mirror(named(url)) for url in extra]
    if settings.is_offline:
        chosen.insert(0, Remote("", settings.local_repository.as_uri()))
    return list(dict.fromkeys(_with_login(each, settings) for each in chosen))


def _with_login(remote: Remote, settings: MavenSettings) -> Repository:
    if folder := _local_path(remote.url):
        return Repository(remote.id, folder.as_uri(), Login(), remote.is_blocked)
    url, user, password = Address.parse(remote.url)
    login = Login(user, password) if user else settings.login(remote)
    return Repository(remote.id, url.rstrip("/"), login, remote.is_blocked)


def _local_path(url: str) -> Path | None:
    """Of a file: address, which Maven also takes with its spaces and other signs unescaped."""
    from urllib.request import url2pathname

    match = re.match(r"(?i)file:(?://(?:localhost)?)?(.*)", url)
    # From Python 3.14 on, url2pathname drops all that follows one of these two.
    return match and Path(url2pathname(match[1].replace("#", "%23").replace("?", "%3F"))).absolute()


def download(coordinate: str, path: str, target: Path) -> None:
    """Save ``path`` from the first repository that gives it."""
    answers = []
    for repository in configured():
        if re.fullmatch(repository.groups, coordinate.partition(":")[0]):
            try:
                return _download_from(repository, path, target)
            except _NotGiven as error:
                answers.append(hide_passwords(f"{repository.url or repository.name} {error}"))
    causes = "; ".join(answers) or "no repository is named for it"
    raise SetupError(f"Cannot download {coordinate}: {causes}.", advice(causes))


class _NotGiven(Exception):
    """Its text says what the repository did instead."""


def _download_from(repository: Repository, path: str, target: Path) -> None:
    import requests

    if repository.is_blocked:
        raise _NotGiven("is blocked")
    if folder := _local_path(repository.url):
        if not (folder / path).is_file():
            raise _NotGiven("does not have it")
        shutil.copyfile(folder / path, target)
        return
    if repository.url and not repository.url.lower().startswith(("http://", "https://")):
        raise _NotGiven("is no address, which starts with https://, http:// or file:")
    if MavenSettings().is_offline:
        raise _NotGiven("was not asked")
    try:
        with _get(f"{repository.url or gradle.google_repository()}/{path}", repository.login) as response:
            if not response.ok:
                raise _NotGiven(f"answered {response.status_code} {response.reason}")
            _save(response, target)
    except requests.RequestException as error:
        raise _NotGiven(f"failed: {error}") from None


def advice(failure: str) -> str:
    """The next step after a download failed with this text."""
    settings = MavenSettings()
    if settings.is_offline:
        return f"{settings.path} sets <offline>. Turn that off for one run, which fills the cache."
    if re.search(rf"(answered|status code|failed:) ({'|'.join(map(str, _REFUSALS))})\b", failure):
        return (
            f"Access was refused. Check the login that the address has in {MIRROR_VARIABLE} or a <url>. "
            f"If it has none, check the user name and password in {settings.path}: a <server> needs "
            "the <id> of its mirror or repository, and a password must be plain text or ${env.NAME}."
        )
    step = f"Check the name and the network, or name repositories that have it in {MIRROR_VARIABLE}."
    return f"{step} A <blocked> mirror in {settings.path} is never asked." if settings.blocks_any else step


def any_is_served(urls: Iterable[str], repositories: Sequence[Repository]) -> bool:
    import requests

    for url in urls:
        if path := _local_path(url):
            if path.exists():
                return True
        elif not MavenSettings().is_offline:
            login = next((each.login for each in repositories if url.startswith(f"{each.url}/")), Login())
            with contextlib.suppress(requests.RequestException), _get(url, login) as response:
                if response.ok:
                    return True
    return False


def _get(url: str, login: Login) -> requests.Response:
    import requests

    class Session(requests.Session):
        def rebuild_auth(self, redirected: Any, response: Any) -> None:
            """requests keeps a password from another host, but not a token in a header."""
            super().rebuild_auth(redirected, response)  # type: ignore[no-untyped-call]
            if self.should_strip_auth(response.request.url, redirected.url):  # type: ignore[no-untyped-call]
                for name, _ in login.headers:
                    redirected.headers.pop(name, None)

    scheme = urlsplit(url).scheme
    proxy = MavenSettings().proxy(scheme)
    with Session() as session:
        return session.get(
            url,
            # As bytes, since requests would take text for Latin-1.
            auth=(login.user.encode(), login.password.encode()) if login.user else None,  # type: ignore[arg-type]
            headers=dict(login.headers),
            proxies={scheme: proxy.url} if proxy and proxy.serves(url) else None,
            stream=True,
            timeout=_TIMEOUT_SECONDS,
        )


def _save(response: requests.Response, target: Path) -> None:
    size = int(response.headers.get("Content-Length", 0))
    with target.open("wb") as file, progress.bar(target.name, size) as advance:
        for block in response.iter_content(1 << 18):
            advance(file.write(block))
