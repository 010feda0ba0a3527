"""What changed between two models: results, layers, signatures and cost."""

from typing import TYPE_CHECKING

from pyjvm_torch.lazy import lazy_names

if TYPE_CHECKING:
    from pyjvm_torch.comparing.api import assert_models_agree, compare_models
    from pyjvm_torch.comparing.data.samples import Sample
    from pyjvm_torch.comparing.report.forms import Report

__all__ = ["Report", "Sample", "assert_models_agree", "compare_models"]

__getattr__ = lazy_names(
    __name__,
    {".api": "assert_models_agree compare_models", ".data.samples": "Sample", ".report.forms": "Report"},
)
