"""Export that is checked against eager PyTorch at every stage, and asset generation on top of it."""

from typing import TYPE_CHECKING

from pyjvm_torch.lazy import lazy_names

if TYPE_CHECKING:
    from pyjvm_torch.exporter.api import export
    from pyjvm_torch.exporter.assets import asset
    from pyjvm_torch.exporter.examples import Example
    from pyjvm_torch.exporter.report import Report

__all__ = ["Example", "Report", "asset", "export"]

__getattr__ = lazy_names(
    __name__, {".api": "export", ".assets": "asset", ".examples": "Example", ".report": "Report"}
)
