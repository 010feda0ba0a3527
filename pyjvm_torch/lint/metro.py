"""Whether Metro, React Native's bundler, packs the models that an app's scripts require."""

from __future__ import annotations

from collections.abc import Iterator

from pyjvm_torch.findings import Finding
from pyjvm_torch.lint.contents import Contents
from pyjvm_torch.lint.loads import is_model_name
from pyjvm_torch.lint.report import CheckReport, at
from pyjvm_torch.project import frameworks

# Of tokenizers and weights. Metro takes none of them for an asset by itself.
_BESIDE_MODELS = (".bin", ".model", ".ptd", ".tiktoken")


def check(app: Contents) -> Iterator[CheckReport]:
    if frameworks.framework_of(app.app) != "React Native" or not (metro := frameworks.metro_of(app.app)):
        return
    for file, script, line in frameworks.bundled(app.app):
        is_ours = is_model_name(file.name) or file.suffix in _BESIDE_MODELS
        if is_ours and file.is_file() and (extension := file.suffix[1:]) not in metro.asset_extensions:
            finding = Finding(
                "model-not-bundled",
                f"This requires {file.name}, and Metro does not take a {file.suffix} file for an asset.",
                f"Add '{extension}', with no dot, to resolver.assetExts in {metro.config.name}.",
                "error" if metro.is_whole else "warning",
                phone_text="Unable to resolve module",
            )
            yield at(script, line, finding)
