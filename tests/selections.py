"""The samples of the tests that are run by themselves. Each entry is the start of a test's id."""

import pytest

SELECTIONS = {
    # No page of the manual, no pytest in a child process and no Android.
    "quick": """
        cli/ comparing/test_changes comparing/test_folders comparing/test_tables
        engine/executorch/test_java_api engine/test_contract_errors engine/test_contract_values
        engine/torchscript/test_guards exporter/executorch/test_export exporter/test_capture
        exporter/test_export exporter/test_keywords exporter/test_leaks golden/test_file golden/test_paths
        javagen/ jvm/test_java_api lint/test_build lint/test_code lint/test_packaging lint/test_requirements
        lint/test_variants migration/test_operators migration/test_rules mirror/ parity/layers/
        platforms/test_platforms project/ pte/test_rules ptl/test_commands ptl/test_mobile_rules
        ptl/test_reading ptl/test_rules test_api_reference test_files test_public_face test_targets
        torch_internals/test_names values/
    """,
    # What rests on the internals of torch, of ExecuTorch's exporter and of other pytest plugins.
    "other_versions": """
        exporter/executorch/test_export exporter/executorch/test_kernels.py::test_skipping
        exporter/test_export exporter/test_keywords migration/test_aliases migration/test_conversion
        migration/test_rules migration/test_example_app parity/test_hazards plugin/test_junit
        test_public_face test_warnings torch_internals/ plugin/watch/test_watch.py::test_a_plugins_libraries
        test_docs.py::test_the_examples_run[README pte/test_kernels.py::test_a_constant_operand
        exporter/executorch/test_computed_weights.py::test_a_weight_that_changes
        exporter/executorch/test_memory
    """,
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for marker, entries in SELECTIONS.items():
        starts = tuple(f"tests/{entry}" for entry in entries.split())
        for item in items:
            if item.nodeid.startswith(starts):
                item.add_marker(marker)
