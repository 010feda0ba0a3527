"""The Java classes and members that each runtime's native code finds by name, as their AARs declare them.

Native code looks for more than these. Each one here stands for those that have the same modifiers and
annotations, since a rule that keeps it keeps them too.
"""

from __future__ import annotations

from pyjvm_torch.lint.proguard import JavaClass, Member
from pyjvm_torch.targets import Family

MOBILE, EXECUTORCH, FBJNI = "org.pytorch", "org.pytorch.executorch", "com.facebook.jni"

_MARK = f"@{FBJNI}.annotations.DoNotStrip"
_DATA, _STRING = f"{FBJNI}.HybridData", "java.lang.String"
_EXCEPTIONS = (
    "java.lang.RuntimeException",
    "java.lang.Exception",
    "java.lang.Throwable",
    "java.io.Serializable",
)


def _class(head: str, unused: list[str], used: list[str], parents: tuple[str, ...] = ()) -> JavaClass:
    """Only native code uses the members in ``unused``. Java uses the class if it uses any member."""
    members = [*map(Member.parse, unused), *(Member.parse(each, is_used=True) for each in used)]
    declared = Member.parse(head)
    return JavaClass(declared.name, declared.marks, members, parents, is_used=bool(used))


def _fbjni(has_marked_members: bool) -> list[JavaClass]:
    """From 0.5 on, HybridData and its Destructor have DoNotStripAny, and their members no annotation."""
    member, outer, inner = (_MARK, _MARK, "") if has_marked_members else ("", f"{_MARK}Any", f"{_MARK}Any")
    final = "" if has_marked_members else "final"
    return [
        _class(
            f"{outer} public {_DATA}",
            ["public <init>()"],
            [f"{member} private {final} {_DATA}$Destructor mDestructor"],
        ),
        _class(
            f"{inner} public {_DATA}$Destructor",
            [],
            [f"{member} private volatile long mNativePointer", "static native void deleteNative(long)"],
            (f"{FBJNI}.DestructorThread$Destructor", "java.lang.ref.PhantomReference"),
        ),
        # Loading libfbjni.so registers the native methods of these two, which no Java code uses. R8 takes
        # `run` for used all the same, since it implements Runnable's.
        _class(
            f"{_MARK} public {FBJNI}.NativeRunnable",
            [],
            ["public native void run()"],
            ("java.lang.Runnable",),
        )._replace(is_used=False),
        _class(
            f"{_MARK} public {FBJNI}.ThreadScopeSupport",
            [f"{_MARK} private static void runStdFunction(long)"],
            ["private static native void runStdFunctionImpl(long)"],
        )._replace(is_used=False),
        _class(
            f"{_MARK} public {FBJNI}.CppException", [f"{_MARK} public <init>({_STRING})"], [], _EXCEPTIONS
        ),
    ]


def _values(package: str, name: str, more_to_make_a_tensor: str) -> list[JavaClass]:
    tensor = f"{package}.Tensor"
    parameters = f"java.nio.ByteBuffer, long[], {more_to_make_a_tensor}, {_DATA}"
    return [
        _class(
            f"{_MARK} public {package}.{name}",
            [f"{_MARK} public static {package}.{name} from(double)", f"{_MARK} public double toDouble()"],
            [f"{_MARK} private final int mTypeCode"],
        ),
        _class(
            f"public abstract {tensor}",
            [f"{_MARK} private static {tensor} nativeNewTensor({parameters})", f"{_MARK} int dtypeJniCode()"],
            [f"{_MARK} final long[] shape"],
        ),
    ]


def _mobile(peer: str, mark: str) -> list[JavaClass]:
    value = f"{MOBILE}.IValue"
    used = [
        f"private final {_DATA} mHybridData",
        f"{mark} private static native {_DATA} initHybrid({_STRING}, java.util.Map, int)",
        f"{mark} public native {value} forward({value}[])",
    ]
    unused = [f"{mark} public native {value} runMethod({_STRING}, {value}[])"]
    return [
        *_values(MOBILE, "IValue", "int, int"),
        _class(f"{MOBILE}.{peer}", unused, used, (f"{MOBILE}.INativePeer",)),
    ]


def _executorch() -> list[JavaClass]:
    value = f"{EXECUTORCH}.EValue"
    used = [
        f"private final {_DATA} mHybridData",
        f"{_MARK} private static native {_DATA} initHybrid({_STRING}, int, int)",
        f"{_MARK} private native {value}[] executeNative({_STRING}, {value}[])",
    ]
    return [
        *_values(EXECUTORCH, "EValue", "int"),
        _class(f"public {EXECUTORCH}.Module", [f"{_MARK} public native boolean etdump()"], used),
        # Loading libexecutorch.so registers its native methods, even in an app with no language model.
        _class(f"public {EXECUTORCH}.extension.llm.LlmModule", [f"{_MARK} public native void stop()"], []),
    ]


def looked_up_by(family: Family) -> dict[str, list[JavaClass]]:
    """By package. PyTorch Mobile comes with fbjni 0.2 or older, and ExecuTorch with 0.7."""
    if family is Family.EXECUTORCH:
        return {EXECUTORCH: _executorch(), FBJNI: _fbjni(has_marked_members=False)}
    own = _mobile("LiteNativePeer", "") if family is Family.LITE else _mobile("NativePeer", _MARK)
    return {MOBILE: own, FBJNI: _fbjni(has_marked_members=True)}
