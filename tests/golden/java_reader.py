"""The Java golden reader, compiled as for a device and loaded beside the running JVM's org.pytorch."""

import functools

import jpype

from pyjvm_torch import IValue, jvm
from pyjvm_torch.android.codegen.golden_reader import reader_sources
from pyjvm_torch.calls.tolerance import by_route
from pyjvm_torch.golden import Call, Golden
from pyjvm_torch.mirror.convert import to_tree
from pyjvm_torch.targets import Family
from pyjvm_torch.toolchain import jars, javac


@functools.cache
def golden_class():
    classes = javac.compile_java(reader_sources(Family.LITE), jars.pinned("api"), level=8)
    return load_class("pyjvm.golden.Golden", classes)


def load_class(name, classes):
    parent = jvm.jclass("org.pytorch.IValue").class_.getClassLoader()
    loader = jvm.jclass("java.net.URLClassLoader")(
        [jvm.jclass("java.io.File")(str(classes)).toURI().toURL()], parent
    )
    return jpype.JClass(name, loader=loader)


def stream(content):
    return jvm.jclass("java.io.ByteArrayInputStream")(content)


def read_in_java(content):
    with jvm.java_errors():
        return golden_class().read(stream(content))


def one_call(expected, tolerance=None):
    return Golden("0" * 64, "eager", [Call("forward", (), to_tree(expected), by_route(tolerance))])


def java_verdict(actual, expected, tolerance=None):
    """The mismatches as Java words them; empty if there are none."""
    return verdict_of(one_call(expected, tolerance).dumps(), actual)


def verdict_of(golden, actual):
    call = read_in_java(golden).calls()[0]
    try:
        call.check(IValue.of(actual).java)
    except jvm.jclass("java.lang.AssertionError") as error:
        heading, _, lines = str(error.getMessage()).partition("\n  ")
        assert heading == "forward (call 1) differs:"
        return lines.replace("\n  ", "\n")
    return ""
