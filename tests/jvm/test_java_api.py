"""The Java classes, called as app code calls them: the loaders, and the real classes' own checks."""

import sys

import jpype
import numpy as np
import pytest
import torch

from pyjvm_torch import IValue, Module, SetupError, jclass, jvm
from pyjvm_torch.mirror import set_num_threads
from pyjvm_torch.toolchain import host, javac
from tests.models import Echo, Modern
from tests.support import CPP, EXTRA_FILES, IAE, ISE, NPE, throws

TRANSPORTS = pytest.mark.parametrize("runtime", ["host", sys.executable], ids=["in-process", "worker"])


def pytorch(name):
    return jclass(f"org.pytorch.{name}")


def test_the_api_classes_come_from_the_published_jar():
    for name in ("Module", "IValue", "Tensor", "DType", "MemoryFormat", "Device"):
        location = pytorch(name).class_.getProtectionDomain().getCodeSource().getLocation()
        assert str(location).endswith("/pytorch_java_only-1.13.1.jar")


@TRANSPORTS
def test_a_lite_target_has_only_the_lite_loader(java_settings, model_files, runtime):
    java_settings("org.pytorch:pytorch_android_lite:1.13.1", runtime)
    path = str(model_files.path(Echo))
    extras = jclass("java.util.HashMap")({"labels.txt": ""})
    module = pytorch("LiteModuleLoader").load(path, extras, pytorch("Device").VULKAN)
    assert Module.from_java(module).run_method("reals", [1]).unwrap() == ([1.0], 1)
    assert extras["labels.txt"] == EXTRA_FILES["labels.txt"]
    with throws("java.lang.UnsatisfiedLinkError", 'dlopen failed: library "libpytorch_jni.so" not found'):
        pytorch("Module").load(path)


@TRANSPORTS
def test_a_full_target_has_only_module_load(java_settings, model_files, runtime):
    java_settings("full:2.1.0", runtime)
    for path in (model_files.path(Modern, "full:2.1.0"), model_files.path(Modern)):
        assert Module.from_java(pytorch("Module").load(str(path))).run_method("either", 1).to_long() == 1
    with throws("java.lang.NoClassDefFoundError", "Failed resolution of: Lorg/pytorch/LiteModuleLoader;"):
        pytorch("LiteModuleLoader").load(str(path))


@TRANSPORTS
def test_the_asset_loaders_that_each_release_has(java_settings, model_files, runtime):
    content = model_files.path(Echo).read_bytes()

    def load(loader, target):
        java_settings(target, runtime)
        buffer = jclass("java.nio.ByteBuffer").allocateDirect(len(content))
        buffer.order(jclass("java.nio.ByteOrder").nativeOrder()).put(jpype.JByte[:](content)).flip()
        return jclass("pyjvm.host.LoadedModel").fromBytes(f"{loader}.loadModuleFromAsset", "echo.ptl", buffer)

    assert load("LitePyTorchAndroid", "lite:2.1.0").runMethod("long", [IValue.of(4).java]).toLong() == 4
    with throws("java.lang.NoClassDefFoundError", "Failed resolution of: Lorg/pytorch/LitePyTorchAndroid;"):
        load("LitePyTorchAndroid", "lite:1.13.1")
    with throws("java.lang.NoSuchMethodError", "No static method loadModuleFromAsset"):
        load("LiteModuleLoader", "lite:1.9.0")
    with throws("java.lang.UnsatisfiedLinkError"):
        load("PyTorchAndroid", "lite:2.1.0")


@pytest.mark.parametrize(
    ("target", "loader", "thrown"),
    [
        ("full:1.13.1", "PyTorchAndroid", "java.lang.UnsatisfiedLinkError"),
        ("lite:1.13.1", "LitePyTorchAndroid", "java.lang.NoClassDefFoundError"),
        ("full:2.1.0", "LitePyTorchAndroid", "java.lang.NoClassDefFoundError"),
    ],
)
def test_set_num_threads_fails_where_the_class_is_missing_or_loads_the_wrong_library(
    java_settings, target, loader, thrown
):
    java_settings(target)
    with throws(thrown):
        pytorch(loader).setNumThreads(1)


@pytest.mark.parametrize(
    ("target", "lacking"),
    [
        ("lite:2.1.0", {"org.pytorch.executorch.Module"}),
        ("lite:1.13.1", {"LitePyTorchAndroid", "org.pytorch.executorch.Module"}),
        ("lite:1.9.0", {"LitePyTorchAndroid", "loadModuleFromAsset", "org.pytorch.executorch.Module"}),
        (
            "full:2.1.0",
            {
                "LitePyTorchAndroid",
                "LiteModuleLoader",
                "loadModuleFromAsset",
                "org.pytorch.executorch.Module",
            },
        ),
    ],
)
def test_what_a_release_lacks_does_not_compile(tmp_path, target, lacking):
    uses = {
        "LitePyTorchAndroid": "org.pytorch.LitePyTorchAndroid.setNumThreads(1);",
        "LiteModuleLoader": 'org.pytorch.LiteModuleLoader.load("m");',
        "loadModuleFromAsset": 'org.pytorch.LiteModuleLoader.loadModuleFromAsset(null, "m");',
        "org.pytorch.executorch.Module": 'org.pytorch.executorch.Module.load("m");',
    }
    (source := tmp_path / "Uses.java").write_text(
        "\n".join(["class Uses { void all() {", *uses.values(), "} }"])
    )
    with pytest.raises(javac.CompileError) as caught:
        javac.compile_java([source], [*host.classpath(target), host.android_signatures()])
    assert {list(uses)[problem.line - 2] for problem in caught.value.problems} == lacking


def test_null_for_a_loader(model_files):
    with throws(NPE, "The model's path is null"):
        pytorch("LiteModuleLoader").load(None)
    with throws(NPE, "The device is null"):
        pytorch("LiteModuleLoader").load(str(model_files.path(Echo)), None, None)
    for loader in ("LiteModuleLoader", "LitePyTorchAndroid", "PyTorchAndroid"):
        with throws(IAE, "Unable to get asset manager"):
            pytorch(loader).loadModuleFromAsset(None, "model.ptl")


def test_a_bytecode_version_out_of_range(model_files):
    with throws(
        CPP, "Lite Interpreter version number does not match. The model version must be between 3 and 7"
    ):
        Module.load(model_files.path(Echo), target="lite:1.10.0")


@pytest.mark.parametrize(
    ("target", "runtime", "text"),
    [
        ("lite:9", "host", "lite:9"),
        ("lite:9", sys.executable, "lite:9"),
        ("lite:2.1.0", "relaese", "Unknown runtime 'relaese'"),
    ],
)
def test_bad_settings_are_named(java_settings, model_files, target, runtime, text):
    java_settings(target, runtime)
    with pytest.raises(SetupError, match=text), jvm.java_errors():
        pytorch("LiteModuleLoader").load(str(model_files.path(Echo)))


def test_set_num_threads(java_settings, model_files):
    java_settings("lite:2.1.0", "host")
    before = torch.get_num_threads()
    Module.load(model_files.path(Echo)).destroy()
    try:
        for count, name in enumerate(["LitePyTorchAndroid", "PyTorchAndroid"], start=before + 1):
            pytorch(name).setNumThreads(count)
            assert torch.get_num_threads() == count
            with throws(IAE, "Number of threads cannot be less than 1"):
                pytorch(name).setNumThreads(0)
    finally:
        set_num_threads(before)


def test_the_real_classes_own_checks():
    tensor, ivalue, byte_buffer = pytorch("Tensor"), pytorch("IValue"), jclass("java.nio.ByteBuffer")
    floats, shape = jpype.JFloat[:]([1, 2]), np.array([2])
    for text, arguments in {
        "Data array must be not null": (jpype.JObject(None, jpype.JFloat[:]), shape),
        "Shape must be not null": (floats, None),
        "Shape elements must be non negative": (floats, np.array([-2])),
        "Inconsistent data capacity:2 and shape number elements:3 shape:[1, 3]": (floats, np.array([1, 3])),
        "Data buffer must be direct": (byte_buffer.allocate(2), shape),
        "Data buffer must have native byte order": (byte_buffer.allocateDirect(2), shape),
    }.items():
        with throws(IAE, text):
            tensor.fromBlob(*arguments)
    # By reflection, because JPype itself crashes on a null that is cast to a buffer.
    from_buffer = tensor.class_.getMethod("fromBlob", byte_buffer, jpype.JLong[:])
    with pytest.raises(jpype.JException) as thrown:
        from_buffer.invoke(None, None, jpype.JLong[:]([2]))
    assert str(thrown.value.getCause()) == f"{IAE}: Data buffer must be not null"
    with throws(ISE, "Tensor of type Tensor_float32 cannot return data as byte array."):
        IValue.of(torch.ones(1)).java.toTensor().getDataAsByteArray()
    with throws(IAE, "List must contain items of the same type"):
        ivalue.listFrom(IValue.of(1).java, IValue.of("a").java)
