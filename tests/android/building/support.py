"""Reads the plugin's settings without a run of pytest."""

import types

from pyjvm_torch.plugin.settings import Settings


def settings(folder, **keys):
    config = types.SimpleNamespace(
        inipath=folder / "pytest.ini",
        getini=lambda key: keys.get(
            key, [] if key in ("pyjvm_sources", "pyjvm_classpath", "pyjvm_assets") else ""
        ),
    )
    return Settings.read(config, {}, keys.get("pyjvm_android_sdk", ""))
