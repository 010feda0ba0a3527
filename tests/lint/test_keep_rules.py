"""What `check` says of keep rules, against what real R8 leaves of the real classes under those rules."""

import io
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from pyjvm_torch.lint.keep_rules import DEFAULT_RULES, lost_under
from pyjvm_torch.targets import Family
from pyjvm_torch.toolchain import jars, java, libraries
from pyjvm_torch.toolchain.javac import compile_java
from tests.project.support import write

HERE = Path(__file__).with_name("r8")
MARK = "@com.facebook.jni.annotations.DoNotStrip"
ANNOTATED = f"-keep {MARK} class *\n-keepclassmembers class * {{ {MARK} *; }}\n"

# From the calls of findClass, getField, getMethod and registerNatives in each library's C++.
LOOKED_UP = {
    "com.facebook.jni": {
        "HybridData": ["<init>", "mDestructor"],
        "HybridData$Destructor": ["mNativePointer", "deleteNative"],
        "NativeRunnable": ["run"],
        "ThreadScopeSupport": ["runStdFunction", "runStdFunctionImpl"],
        "CppException": ["<init>"],
    },
    "org.pytorch": {
        "IValue": ["mTypeCode", "optionalNull", "tupleFrom", "toTensor", "toDouble", "toDictStringKey"],
        "Tensor": ["nativeNewTensor", "dtypeJniCode", "memoryFormatJniCode", "getRawDataBuffer", "shape"],
        "NativePeer": ["mHybridData", "initHybrid", "forward", "runMethod"],
    },
}
# In a class file, by their tags. The others have four bytes.
CONSTANT_SIZES = {5: 8, 6: 8, 7: 2, 8: 2, 15: 3, 16: 2}
APP = """import org.pytorch.*;
public class App {
  public static void main(String[] words) {
    Tensor input = Tensor.fromBlob(new float[words.length], new long[] {words.length});
    org.pytorch.Module module = org.pytorch.Module.load(words[0]);
    System.out.println(module.forward(IValue.from(input)).toTensor().getDataAsFloatArray()[0]);
    module.destroy();
  }
}"""


def both(rule):
    return "\n".join(rule.replace("PACKAGE", package) for package in LOOKED_UP)


USUAL = {
    "all": both("-keep class PACKAGE.** { *; }"),
    "public members": both("-keep public class PACKAGE.** { public *; }"),
    "by annotation": ANNOTATED,
}
RARE = {
    "public classes": both("-keep public class PACKAGE.** { *; }"),
    "none": "",
    "classes alone": both("-keep class PACKAGE.**"),
    "one star": both("-keep class PACKAGE.* { *; }"),
    "methods": both("-keep class PACKAGE.** { <methods>; }"),
    "fields": both("-keep class PACKAGE.** { <fields>; }"),
    "fields and methods": both("-keep class PACKAGE.** {\n<fields>;\n<methods>;\n}"),
    "in two rules": both("-keep class PACKAGE.**\n-keepclassmembers class PACKAGE.** { *; }"),
    "members alone": both("-keepclassmembers class PACKAGE.** { *; }"),
    "names": both("-keepnames class PACKAGE.** { *; }"),
    "may shrink": both("-keep,allowshrinking class PACKAGE.** { *; }"),
    "may rename": both("-keep, allowobfuscation class PACKAGE.** { *; }"),
    "may optimise": both("-keep,allowoptimization class PACKAGE.** { *; }"),
    "may rename, and nothing is": both("-keep,allowobfuscation class PACKAGE.** { *; }") + "\n-dontobfuscate",
    "no renaming": "-dontobfuscate",
    "no shrinking": "-dontshrink",
    "neither": "-dontobfuscate\n-dontshrink",
    "nothing at all": "-dontobfuscate\n-dontshrink\n-dontoptimize",
    "no shrinking, and names": both("-keepnames class PACKAGE.** { *; }") + "\n-dontshrink",
    "interfaces": both("-keep interface PACKAGE.** { *; }"),
    "not private": both("-keep class PACKAGE.** { !private *; }"),
    "public and private": both("-keep class PACKAGE.** { public private *; }"),
    "by type": both("-keep class PACKAGE.** { *** *; *** *(...); <init>(...); }"),
    "with natives": both("-keepclasseswithmembers class PACKAGE.** { native <methods>; }"),
    "with any member": both("-keepclasseswithmembers class PACKAGE.** { *; }"),
    "an exception": "-keep class !com.facebook.jni.NativeRunnable, com.facebook.**, org.** { *; }",
    "all but the app's": "-keep class !App, ** { *; }",
    "named classes": "-keep class com.facebook.jni.HybridData*, org.pytorch.IValue { *; }",
    "subclasses": "-keep class * extends java.lang.Exception { *; }",
    "by both annotations": f"{ANNOTATED}-keep {MARK}Any class * {{ *; }}",
    "annotated and more": f"{ANNOTATED}-keep class org.pytorch.Tensor\n"
    "-keepclassmembers class * { com.facebook.jni.HybridData *; native <methods>; }",
}


def lost_to_r8(rule_sets, program, folder):
    """For each set of rules, the packages in which native code would miss something."""
    (r8,) = jars.pinned("r8")
    app = compile_java([write(folder, {"App.java": APP}) / "App.java"], program, level=8, as_jar=True)
    for number, rules in enumerate(rule_sets):
        own = "-keep class App { public static void main(java.lang.String[]); }\n-dontwarn **"
        write(folder, {f"{number}.pro": "\n".join([own, DEFAULT_RULES, rules])})
        options = ["--release", "--classfile", "--lib", java.find().home, "--output", f"{number}.jar"]
        words = [*options, "--pg-conf", f"{number}.pro", app, *program]
        write(folder, {f"{number}.txt": "\n".join(map(str, words))})
    classpath = os.pathsep.join(map(str, [r8, compile_java([HERE / "Shrink.java"], [r8])]))
    command = [java.find().executable, *java.QUICK_START, "-cp", classpath, "Shrink"]
    subprocess.run([*command, *(f"{number}.txt" for number in range(len(rule_sets)))], cwd=folder, check=True)
    return [lost_in(folder / f"{number}.jar") for number in range(len(rule_sets))]


def lost_in(jar):
    with zipfile.ZipFile(jar) as archive:
        left = {
            name[:-6].replace("/", "."): members_of(archive.read(name))
            for name in archive.namelist()
            if name.endswith(".class")
        }
    return {
        package
        for package, classes in LOOKED_UP.items()
        for name, members in classes.items()
        if not left.get(f"{package}.{name}", set()).issuperset(members)
    }


def members_of(class_file):
    """The names of the fields and methods that it declares."""
    stream = io.BytesIO(class_file[8:])

    def number(size=2):
        return int.from_bytes(stream.read(size), "big")

    texts, index, count = {}, 1, number()
    while index < count:
        tag = number(1)
        texts[index] = stream.read(number() if tag == 1 else CONSTANT_SIZES.get(tag, 4))
        index += 2 if tag in (5, 6) else 1
    stream.read(6)
    stream.read(2 * number())
    names = set()
    for _ in ("fields", "methods"):
        for _ in range(number()):
            _, name, _, attributes = (number() for _ in range(4))
            names.add(texts[name].decode())
            for _ in range(attributes):
                number()
                stream.read(number(4))
    return names


@pytest.mark.parametrize(
    "rule_sets", [USUAL, pytest.param(RARE, marks=pytest.mark.acceptance)], ids=["usual", "rare"]
)
@pytest.mark.parametrize("family", [Family.FULL, Family.EXECUTORCH])
def test_check_finds_what_r8_loses(tmp_path, family, rule_sets):
    """For ExecuTorch, which keeps its own classes from 1.3 on, this judges its release of fbjni."""
    mobile, fbjni, loader = jars.pinned("api")
    packages = set(LOOKED_UP)
    if family is Family.EXECUTORCH:
        (fbjni,), packages = libraries.entries(*jars.pinned("fbjni", HERE)), {"com.facebook.jni"}
    by_r8 = lost_to_r8(rule_sets.values(), [mobile, fbjni, loader], tmp_path)
    by_check = [set(lost_under(f"{DEFAULT_RULES}\n{each}", family)) for each in rule_sets.values()]
    assert [
        (name, r8 & packages, ours & packages)
        for name, r8, ours in zip(rule_sets, by_r8, by_check, strict=True)
        if r8 & packages != ours & packages
    ] == []
    assert set() in by_r8 and set(LOOKED_UP) in by_r8
