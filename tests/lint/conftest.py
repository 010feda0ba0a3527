import subprocess

import pytest

from tests.project.support import write


@pytest.fixture
def project(tmp_path):
    return lambda files: write(tmp_path / "my äpp", {"settings.gradle": "include ':app'"} | files)


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    """The bytes of a native library, by the size of the pages that it is linked for."""
    folder = write(tmp_path_factory.mktemp("native"), {"a.c": "int answer(void) { return 42; }"})
    for size in (4096, 16384):
        command = ["gcc", "-shared", "-nostdlib", f"-Wl,-z,max-page-size={size}", "-o", f"{size}.so", "a.c"]
        subprocess.run(command, cwd=folder, check=True)
    return {int(file.stem): file.read_bytes() for file in folder.glob("*.so")}
