"""Pieces of small apps."""

import io
import zipfile

from pyjvm_torch.lint import check_app

LITE = "org.pytorch:pytorch_android_lite"
EXECUTORCH = "org.pytorch:executorch-android"
APPLICATION = "plugins { id 'com.android.application' }\n"
DEPENDS = f"dependencies {{ implementation '{LITE}:2.1.0' }}\n"
NEWER_HELPERS = "api 'org.pytorch:pytorch_android_torchvision_lite:2.1.0'"
MINIFIED = """android { buildTypes { release {
    minifyEnabled true
    proguardFiles getDefaultProguardFile('a.txt'),
        'rules.pro'
} } }
"""
KEEP = "-keep class org.pytorch.** { *; }\n-keep class com.facebook.jni.** { *; }\n"


def codes(folder, target=None):
    return [
        f"{each.severity} {each.code}" for report in check_app(folder, target) for each in report.findings
    ]


def groovy(line, before=""):
    return {"app/build.gradle": f"{APPLICATION}{before}\ndependencies {{\n    {line}\n}}\n"}


def kotlin(line, before=""):
    plugins = "plugins {\n    alias(libs.plugins.android.application)\n}\n"
    return {"app/build.gradle.kts": f"{plugins}{before}\ndependencies {{\n    {line}\n}}\n"}


def aar(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()
